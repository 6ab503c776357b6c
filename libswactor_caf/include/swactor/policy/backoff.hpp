#pragma once

#include "swactor/detail/fields.hpp"
#include "swactor/time.hpp"

#include <cstdint>

namespace swactor {

/// The delay before each restart of a child that fails repeatedly: none after
/// the first failure, then `base`, doubling each time.
struct backoff {
  static constexpr uint32_t no_limit = UINT32_MAX;

  /// The first delay. Zero restarts at once, always.
  duration base = std::chrono::milliseconds{10};

  /// The longest delay. Zero restarts at once, always.
  duration max = std::chrono::seconds{10};

  /// The maximum number of consecutive failures that are followed by a restart.
  uint32_t limit = no_limit;

  /// The uptime after which the count of consecutive failures is reset.
  duration reset_after = std::chrono::seconds{30};

  /// The maximum random reduction of a delay, so that children that failed
  /// together do not restart together.
  uint32_t jitter_percent = 0;

  /// Restarts at once, however often a child fails.
  static constexpr backoff none() noexcept {
    return {.base = {}, .max = {}};
  }

  /// Returns the count of consecutive failures after one more, which occurred
  /// after `uptime`.
  uint32_t count_failure(uint32_t failures, duration uptime) const noexcept;

  /// Tells whether `failures` consecutive failures are within `limit`.
  constexpr bool allows(uint32_t failures) const noexcept {
    return failures <= limit;
  }

  /// Returns the delay after `failures` consecutive failures. `random` is
  /// uniformly distributed, and is used only with jitter.
  duration delay(uint32_t failures, uint32_t random = 0) const noexcept;

  SWACTOR_FIELDS(base, max, limit, reset_after, jitter_percent)
};

} // namespace swactor
