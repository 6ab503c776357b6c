#pragma once

// The JSON format of `swactorctl`, the dashboard and the log. Scripts parse it,
// so keys may be added but never renamed or removed.

#include "swactor/cluster_status.hpp"
#include "swactor/voter_status.hpp"

#include <nlohmann/json.hpp>

namespace swactor::json {

using value = nlohmann::ordered_json;

/// Returns null for an empty text.
value make_string_or_null(const std::string& text);

value to_json(const child_status& child);
value to_json(const node_status& node);
value to_json(const voter_status& voter);
value to_json(const cluster_status& status);
value to_json(const node_fit& fit);
value to_json(const explanation& placement);
value to_json(const tree_change& change);
value to_json(const recorded_event& record);

template <class Item>
value to_json(const std::vector<Item>& items) {
  auto result = value::array();
  for (const auto& item : items)
    result.push_back(to_json(item));
  return result;
}

/// Returns one line of ASCII. A byte that is not valid UTF-8 becomes `\xNN`.
std::string format_line(const value& document);

/// Formats microseconds since the Unix epoch as `2027-01-04T12:30:05.250Z`.
std::string format_timestamp(uint64_t wall_time_us);

} // namespace swactor::json
