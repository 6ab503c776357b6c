#pragma once

// Helpers for tests that run in real time. They do not depend on CAF.

#include "swactor/time.hpp"

#include <catch2/catch.hpp>

#include <thread>

namespace swactor::test {

using namespace std::chrono_literals;

using lines = std::vector<std::string>;

/// The timeout of a wait that is expected to succeed.
inline constexpr duration test_timeout = 30s;

/// Polls `condition`, and returns whether it became true within `test_timeout`.
[[nodiscard]] bool wait_until(auto condition) {
  auto deadline = boot_clock::now() + test_timeout;
  for (duration poll_interval = 20us; !condition();
       poll_interval = std::min<duration>(2 * poll_interval, 5ms)) {
    if (boot_clock::now() > deadline)
      return false;
    std::this_thread::sleep_for(poll_interval);
  }
  return true;
}

inline auto contains(const std::string& substring) {
  return Catch::Contains(substring);
}

} // namespace swactor::test
