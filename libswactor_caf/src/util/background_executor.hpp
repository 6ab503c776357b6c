#pragma once

#include "swactor/time.hpp"

#include <functional>
#include <memory>
#include <thread>

namespace swactor::util {

/// Runs user callbacks in order on a thread of its own. A callback that blocks
/// delays only the later ones: no member waits for it beyond a timeout.
class background_executor {
public:
  using task = std::move_only_function<void()>;

  /// @param capacity The limit on the summed `cost` of unfinished tasks.
  /// @throws std::system_error if the thread cannot be created.
  explicit background_executor(size_t capacity);

  background_executor(const background_executor&) = delete;
  background_executor& operator=(const background_executor&) = delete;

  ~background_executor();

  /// Queues `work`, whose exceptions are ignored. Returns false if `cost` does
  /// not fit, or after `close`.
  bool try_post(task work, size_t cost = 1);

  /// Returns whether all queued tasks have finished within `timeout`.
  bool wait_until_idle(duration timeout) const;

  /// Discards the queued tasks, and starts no further one.
  void close();

private:
  struct state;

  /// The thread shares it, since a blocked task may outlive this object.
  std::shared_ptr<state> state_;
  std::thread thread_;
};

} // namespace swactor::util
