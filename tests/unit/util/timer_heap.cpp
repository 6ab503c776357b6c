#include "util/timer_heap.hpp"

#include "support/property.hpp"

#include <map>

using namespace swactor;
using test::generate_number;

TEST_CASE("a timer heap agrees with a plain map") {
  test::check_property([] {
    util::timer_heap heap;
    std::map<uint32_t, time_point> model;
    for (int step = 0; step < 150; ++step) {
      auto key = generate_number(0U, 30U);
      time_point time{duration{generate_number(0, 20)}};
      auto first = std::ranges::min_element(
        model, {}, [](const auto& entry) { return entry.second; });
      RC_ASSERT(heap.get_next_deadline()
                == (model.empty() ? never : first->second));
      RC_ASSERT(heap.contains(key) == model.contains(key));
      switch (generate_number(0, 7)) {
        case 0:
          heap.cancel(key);
          model.erase(key);
          break;
        case 1:
          heap.set(key, never);
          model.erase(key);
          break;
        case 2:
        case 3: {
          auto popped = heap.pop_due(time);
          bool due = !model.empty() && first->second <= time;
          RC_ASSERT(popped.has_value() == due);
          if (due) {
            RC_ASSERT(model.at(*popped) == first->second);
            model.erase(*popped);
          }
          break;
        }
        default:
          heap.set(key, time);
          model[key] = time;
      }
    }
  });
}
