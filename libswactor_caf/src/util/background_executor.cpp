#include "util/background_executor.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

namespace swactor::util {

struct background_executor::state {
  explicit state(size_t capacity) : free_capacity(capacity) {}

  bool is_idle() const {
    return queue.empty() && !is_running_task;
  }

  void run() {
    std::unique_lock lock{mutex};
    while (true) {
      task_posted.wait(lock, [this] { return is_closed || !queue.empty(); });
      if (is_closed)
        return;
      auto [work, cost] = std::move(queue.front());
      queue.pop_front();
      is_running_task = true;
      lock.unlock();
      try {
        std::exchange(work, nullptr)();
      } catch (...) {
        // An exception from one task must not stop the later tasks.
      }
      lock.lock();
      is_running_task = false;
      free_capacity += cost;
      if (queue.empty())
        became_idle.notify_all();
    }
  }

  std::mutex mutex;
  std::condition_variable task_posted;
  std::condition_variable became_idle;
  std::deque<std::pair<task, size_t>> queue;
  size_t free_capacity;
  bool is_running_task = false;
  bool is_closed = false;
};

background_executor::background_executor(size_t capacity)
  : state_(std::make_shared<state>(capacity)),
    thread_([shared = state_] { shared->run(); }) {}

background_executor::~background_executor() {
  close();
  if (wait_until_idle({}))
    thread_.join();
  else
    thread_.detach();
}

bool background_executor::try_post(task work, size_t cost) {
  {
    std::scoped_lock lock{state_->mutex};
    if (state_->is_closed || cost > state_->free_capacity)
      return false;
    state_->queue.emplace_back(std::move(work), cost);
    state_->free_capacity -= cost;
  }
  state_->task_posted.notify_one();
  return true;
}

bool background_executor::wait_until_idle(duration timeout) const {
  std::unique_lock lock{state_->mutex};
  return state_->became_idle.wait_for(lock, timeout,
                                      [this] { return state_->is_idle(); });
}

void background_executor::close() {
  std::unique_lock lock{state_->mutex};
  state_->is_closed = true;
  auto discarded = std::exchange(state_->queue, {});
  lock.unlock();
  state_->task_posted.notify_one();
  state_->became_idle.notify_all();
}

} // namespace swactor::util
