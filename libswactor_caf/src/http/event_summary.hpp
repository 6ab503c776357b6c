#pragma once

#include "swactor/cluster_status.hpp"

#include <map>

namespace swactor::http {

/// The part of a node's event history that the metrics and the dashboard use.
struct event_summary {
  /// First starts have a separate limit, so that they cannot evict other
  /// events.
  static constexpr ptrdiff_t max_first_start_count = 50;
  static constexpr ptrdiff_t max_other_event_count = 200;

  /// Adds the events after `last_serial`. A gap before them counts as lost.
  void add_events(const std::vector<recorded_event>& events);

  uint64_t last_serial = 0;
  std::map<event_kind, uint64_t> counts_by_kind{};
  uint64_t lost_count = 0;
  /// The latest events, oldest first.
  std::vector<recorded_event> timeline{};
};

} // namespace swactor::http
