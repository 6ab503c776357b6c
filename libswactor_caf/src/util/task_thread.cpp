#include "util/task_thread.hpp"

namespace swactor::util {

task_thread::task_thread()
  : thread_([this](const std::stop_token& stop) { run(stop); }) {}

void task_thread::post(task next) {
  std::scoped_lock guard{mutex_};
  queue_.push_back(std::move(next));
  has_task_.notify_one();
}

void task_thread::join() {
  thread_.request_stop();
  thread_.join();
}

void task_thread::run(const std::stop_token& stop) {
  std::unique_lock guard{mutex_};
  while (has_task_.wait(guard, stop, [this] { return !queue_.empty(); })) {
    auto next = std::move(queue_.front());
    queue_.pop_front();
    guard.unlock();
    next();
    next = nullptr;
    guard.lock();
  }
}

} // namespace swactor::util
