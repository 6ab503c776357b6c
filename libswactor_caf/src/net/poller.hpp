#pragma once

#include "swactor/time.hpp"

#include <poll.h>

#include <functional>
#include <mutex>
#include <span>
#include <vector>

namespace swactor::net {

/// Waits until one of `descriptors` is ready, or until `deadline`.
void poll_until(std::span<pollfd> descriptors, time_point deadline);

/// Passes tasks from any thread to one thread that waits in `poll_until`.
class task_queue {
public:
  using task = std::move_only_function<void()>;

  /// @throws std::system_error if there is no free descriptor.
  task_queue();

  task_queue(const task_queue&) = delete;
  task_queue& operator=(const task_queue&) = delete;

  ~task_queue();

  /// Discards `work` after `close`.
  void post(task work);

  /// Returns a descriptor that is readable while tasks are queued.
  int get_descriptor() const noexcept {
    return wakeup_fd_;
  }

  /// Runs the tasks that were posted before this call.
  void run_pending();

  void close();

private:
  int wakeup_fd_;
  std::mutex mutex_;
  std::vector<task> pending_;
  bool is_closed_ = false;
};

} // namespace swactor::net
