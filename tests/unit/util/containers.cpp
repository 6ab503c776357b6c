#include "support/property.hpp"
#include "util/name_index.hpp"
#include "util/shared_string.hpp"

#include <catch2/catch.hpp>

using namespace swactor;
using namespace swactor::test;

TEST_CASE("a name index finds exactly the names that are in it") {
  check_property(
    [] {
      std::vector<std::string> names(generate_number(1, 200));
      std::vector<bool> present(names.size());
      for (size_t id = 0; id < names.size(); ++id)
        names[id] = std::to_string(id);
      auto get_name = [&names](uint32_t id) { return names[id]; };
      util::name_index index;
      for (int step = 0; step < 300; ++step) {
        auto id =
          static_cast<uint32_t>(generate_number(size_t{0}, names.size() - 1));
        present[id] ? index.erase(names[id], id) : index.insert(names[id], id);
        present[id].flip();
        RC_ASSERT(index.find(names[id], get_name)
                  == (present[id] ? id : util::name_index::invalid_id));
      }
      for (uint32_t id = 0; id < names.size(); ++id)
        RC_ASSERT(index.find(names[id], get_name)
                  == (present[id] ? id : util::name_index::invalid_id));
    },
    50);
}

TEST_CASE(
  "a copy of a shared string keeps its value when the original changes") {
  util::shared_string original{"boom"};
  auto copy = original;
  original.assign(original.view().substr(1));
  CHECK(original.view() == "oom");
  CHECK(copy.view() == "boom");
  copy.assign("");
  CHECK(copy.empty());
}
