#include "worker/stall_detector.hpp"

#include <catch2/catch.hpp>

using namespace swactor;
using namespace std::literals;

namespace {

/// A thread under the default lease, whose tick is 100 ms.
struct observed_thread {
  /// Returns after how many ticks without progress it counts as stalled.
  int count_ticks_until_stalled(duration cpu_per_tick) {
    int tick_count = 0;
    for (; !detector.is_stalled() && tick_count < 10'000; ++tick_count) {
      sample.cpu_time += cpu_per_tick;
      probe_count += detector.update(sample) ? 1 : 0;
    }
    return tick_count;
  }

  worker::stall_detector detector{{}};
  worker::activity_sample sample{.cpu_allowance = 10s};
  int probe_count = 0;
};

} // namespace

TEST_CASE_METHOD(observed_thread,
                 "a blocked thread is probed once and stalls within a lease") {
  CHECK(count_ticks_until_stalled(GENERATE(0us, 500us)) == 25);
  CHECK(probe_count == 1);
  ++sample.progress_count;
  CHECK_FALSE(detector.update(sample));
  CHECK_FALSE(detector.is_stalled());
}

TEST_CASE_METHOD(observed_thread,
                 "a computing thread stalls only beyond its allowance") {
  CHECK(count_ticks_until_stalled(10ms) == 125);
}
