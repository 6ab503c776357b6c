#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace swactor::util {

/// Runs and destroys tasks in order, on a thread of its own. A task must not
/// throw.
class task_thread {
public:
  using task = std::move_only_function<void()>;

  task_thread();

  /// May be called on any thread.
  void post(task next);

  /// Runs the queued tasks and ends the thread. Later tasks never run.
  void join();

private:
  void run(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any has_task_;
  std::deque<task> queue_;
  std::jthread thread_;
};

} // namespace swactor::util
