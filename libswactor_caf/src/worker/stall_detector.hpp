#pragma once

#include "coordination/timing.hpp"

namespace swactor::worker {

/// What can be observed of a thread from another one, without a lock.
struct activity_sample {
  /// Changes whenever the thread starts to handle a message.
  uint64_t progress_count = 0;
  duration cpu_time{};
  /// How long one message may use the CPU, beyond the stall timeout.
  duration cpu_allowance{};
};

/// Decides whether one thread has stalled. A long mailbox is no stall, nor is a
/// long computation within its allowance: load must not end a lease.
class stall_detector {
public:
  explicit stall_detector(coordination::timing timers) : timers_(timers) {}

  /// Processes the sample of one tick. The detector counts ticks, not elapsed
  /// time, so a pause of the whole process is not a stall.
  /// @returns Whether to send the thread a probe.
  [[nodiscard]] bool update(const activity_sample& sample);

  bool is_stalled() const noexcept {
    return is_stalled_;
  }

  /// The timeout plus the remainder of the lease stays below two lease
  /// durations.
  duration get_timeout() const noexcept {
    return timers_.lease - timers_.get_fencing_margin();
  }

private:
  coordination::timing timers_;
  activity_sample previous_;
  duration time_without_progress_{};
  duration time_without_cpu_{};
  bool is_probe_pending_ = false;
  bool is_stalled_ = false;
};

} // namespace swactor::worker
