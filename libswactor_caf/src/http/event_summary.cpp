#include "http/event_summary.hpp"

#include <algorithm>
#include <functional>

namespace swactor::http {

namespace {

bool is_first_start(const recorded_event& record) {
  const auto& event = record.what;
  return (event.kind == event_kind::started || event.kind == event_kind::ready)
         && std::to_underlying(event.generation) <= 1;
}

void trim_events(std::vector<recorded_event>& events, ptrdiff_t max_count,
                 auto is_selected) {
  auto excess_count = std::ranges::count_if(events, is_selected) - max_count;
  std::erase_if(events, [&](const auto& record) {
    return is_selected(record) && excess_count-- > 0;
  });
}

} // namespace

void event_summary::add_events(const std::vector<recorded_event>& events) {
  for (const auto& record : events) {
    lost_count += record.serial - last_serial - 1 + record.what.lost;
    last_serial = record.serial;
    ++counts_by_kind[record.what.kind];
    timeline.push_back(record);
  }
  trim_events(timeline, max_first_start_count, is_first_start);
  trim_events(timeline, max_other_event_count, std::not_fn(is_first_start));
}

} // namespace swactor::http
