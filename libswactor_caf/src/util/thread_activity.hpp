#pragma once

#include "swactor/time.hpp"

#include <pthread.h>

#include <atomic>
#include <ctime>

namespace swactor::util {

/// Lets another thread see, without a lock, whether an actor makes progress.
class thread_activity {
public:
  /// The thread that runs the actor calls this before each message.
  void record_progress() noexcept {
    thread_local const clockid_t own_clock = [] {
      clockid_t id{};
      pthread_getcpuclockid(pthread_self(), &id);
      return id;
    }();
    cpu_clock_.store(own_clock, std::memory_order_relaxed);
    progress_count_.fetch_add(1, std::memory_order_relaxed);
  }

  /// Sets how long one message may keep the thread computing.
  void set_cpu_allowance(duration allowance) noexcept {
    cpu_allowance_.store(allowance, std::memory_order_relaxed);
  }

  uint64_t get_progress_count() const noexcept {
    return progress_count_.load(std::memory_order_relaxed);
  }

  duration get_cpu_allowance() const noexcept {
    return cpu_allowance_.load(std::memory_order_relaxed);
  }

  /// Returns the CPU time of the thread that last made progress, or zero.
  duration get_cpu_time() const noexcept {
    timespec time{};
    if (auto id = cpu_clock_.load(std::memory_order_relaxed); id != 0)
      clock_gettime(id, &time);
    return std::chrono::seconds{time.tv_sec} + duration{time.tv_nsec};
  }

private:
  std::atomic<uint64_t> progress_count_ = 0;
  std::atomic<clockid_t> cpu_clock_ = 0;
  std::atomic<duration> cpu_allowance_{};
};

} // namespace swactor::util
