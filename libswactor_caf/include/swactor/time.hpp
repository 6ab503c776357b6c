#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace swactor {

using duration = std::chrono::nanoseconds;

/// A monotonic clock that includes the time during which the machine is
/// suspended, as leases require. State machines never read it: they get the
/// time as a parameter.
struct boot_clock {
  using duration = swactor::duration;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<boot_clock>;

  static constexpr bool is_steady = true;

  static time_point now() noexcept;
};

using time_point = boot_clock::time_point;

/// An unlimited timeout.
inline constexpr duration forever = duration::max();

/// A deadline that never expires.
inline constexpr time_point never = time_point::max();

/// Writes a duration exactly, as a config file spells it.
std::string to_string(duration value);

} // namespace swactor
