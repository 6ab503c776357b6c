#pragma once

#include "swactor/time.hpp"

#include <ctime>

namespace swactor::node_impl {

/// Makes the kernel send SIGKILL to this process at a time of `boot_clock`.
/// That needs no thread of the process to run, so it also ends a process that
/// is stopped, traced or blocked.
class kill_timer {
public:
  /// Returns whether SIGKILL would have an effect. Linux discards the signal
  /// for the first process of a PID namespace.
  static bool can_kill_this_process();

  /// @throws error_exception if the timer cannot be created, or would have no
  /// effect.
  kill_timer();

  kill_timer(const kill_timer&) = delete;
  kill_timer& operator=(const kill_timer&) = delete;

  ~kill_timer();

  /// A `deadline` in the past kills at once, and `never` disarms the timer.
  void set_deadline(time_point deadline);

private:
  timer_t id_{};
};

} // namespace swactor::node_impl
