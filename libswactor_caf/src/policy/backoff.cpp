#include "swactor/policy/backoff.hpp"

#include <algorithm>

namespace swactor {

uint32_t backoff::count_failure(uint32_t failures,
                                duration uptime) const noexcept {
  if (uptime >= reset_after)
    return 1;
  return failures == UINT32_MAX ? failures : failures + 1;
}

duration backoff::delay(uint32_t failures, uint32_t random) const noexcept {
  if (failures < 2 || base.count() <= 0 || max.count() <= 0)
    return {};
  auto exponent = std::min(failures - 2, 63U);
  auto full_delay = base.count() > (max.count() >> exponent)
                      ? max.count()
                      : base.count() << exponent;
  auto max_jitter = full_delay / 100 * std::min(jitter_percent, 100U);
  auto jitter = static_cast<long double>(max_jitter) * random / 0x1p32L;
  return duration{full_delay - static_cast<int64_t>(jitter)};
}

} // namespace swactor
