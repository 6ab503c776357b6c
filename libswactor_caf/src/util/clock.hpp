#pragma once

#include "swactor/time.hpp"

#include <string_view>

namespace swactor::util {

/// Adds a non-negative delay to a time, saturating at `never`.
constexpr time_point add_saturating(time_point start, duration delay) noexcept {
  return start.time_since_epoch() > forever - delay ? never : start + delay;
}

/// Returns the microseconds since 1970. It seeds counters that must increase
/// across restarts without being stored.
inline uint64_t get_wall_time_us() {
  return static_cast<uint64_t>(
    std::chrono::system_clock::now().time_since_epoch()
    / std::chrono::microseconds{1});
}

/// Reads a duration such as `250ms`, `1.5s`, `1500 ms` or `infinite`.
/// @throws error_exception if the unit is missing or unknown, or the value out
/// of range.
duration parse_duration(std::string_view text);

} // namespace swactor::util
