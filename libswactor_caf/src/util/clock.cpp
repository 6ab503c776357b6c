#include "swactor/time.hpp"

#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <format>

namespace swactor {

namespace {

using namespace std::chrono_literals;

struct unit {
  duration length;
  /// `to_string` uses the first spelling.
  std::array<std::string_view, 5> spellings;
};

constexpr std::array<unit, 7> units{{
  {24h, {"d", "day", "days"}},
  {1h, {"h", "hr", "hour", "hours"}},
  {1min, {"min", "m", "mins", "minute", "minutes"}},
  {1s, {"s", "sec", "secs", "second", "seconds"}},
  {1ms, {"ms", "msec", "millisecond", "milliseconds"}},
  {1us, {"us", "µs", "μs", "microsecond", "microseconds"}},
  {1ns, {"ns", "nanosecond", "nanoseconds"}},
}};

[[noreturn]] void throw_invalid_duration(std::string_view text,
                                         std::string_view reason) {
  throw util::error_exception{errc::invalid_argument,
                              "{} is not a duration: {}", quote(text), reason};
}

} // namespace

time_point boot_clock::now() noexcept {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return time_point{std::chrono::seconds{now.tv_sec} + duration{now.tv_nsec}};
}

duration util::parse_duration(std::string_view text) {
  auto lower = to_lower(trim(text));
  if (lower == "infinite" || lower == "infinity")
    return forever;
  if (lower.starts_with('-'))
    throw_invalid_duration(text, "it is negative");
  std::string_view rest = lower;
  auto digits = rest.substr(0, rest.find_first_not_of("0123456789."));
  auto spelling = trim(rest.substr(digits.size()));
  auto count = parse_number<long double>(digits);
  if (!count)
    throw_invalid_duration(text, "write a number and a unit, such as \"1.5s\"");
  if (spelling.empty())
    throw_invalid_duration(
      text,
      std::format("it has no unit; write \"{}s\" or \"{}ms\"", digits, digits));
  for (const auto& [length, spellings] : units) {
    if (!std::ranges::contains(spellings, spelling))
      continue;
    auto total = *count * static_cast<long double>(length.count());
    if (total >= static_cast<long double>(forever.count()))
      throw_invalid_duration(text,
                             "it is longer than 292 years; write \"infinite\"");
    if (total > 0 && total < 0.5L)
      throw_invalid_duration(text, "it is shorter than 1ns");
    return duration{std::llround(total)};
  }
  throw_invalid_duration(
    text, "write one number and one of ns, us, ms, s, min, h and d");
}

std::string to_string(duration value) {
  if (value == forever)
    return "infinite";
  if (value == duration::zero())
    return "0s";
  auto exact = std::ranges::find_if(units, [value](const unit& candidate) {
    return value % candidate.length == duration::zero();
  });
  return std::format("{}{}", value / exact->length, exact->spellings.front());
}

} // namespace swactor
