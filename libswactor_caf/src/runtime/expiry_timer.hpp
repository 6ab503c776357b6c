#pragma once

#include "swactor/time.hpp"

#include <caf/fwd.hpp>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>

namespace swactor::runtime {

/// Calls refs back when the messages that they hold expire. CAF 0.17 cannot
/// cancel a timer, so deadlines are rounded up and share timers: the number of
/// pending timers does not grow with the messages or the refs. Thread-safe.
class expiry_timer : public std::enable_shared_from_this<expiry_timer> {
public:
  /// Gets the deadline that has passed. It runs on the thread of CAF's clock.
  using callback = std::function<void(time_point)>;

  explicit expiry_timer(caf::actor_system& system) : system_(system) {}

  /// Returns `now + timeout`, rounded up by at most 1/32 of `timeout`.
  static time_point compute_deadline(time_point now, duration timeout);

  /// Makes sure that the timer fires at `deadline`. This can wait for the
  /// clock's thread, so the caller must hold no lock that a callback takes.
  void arm(time_point deadline);

  /// Calls `on_expiry` once, when the timer fires at `deadline` or later.
  void add_callback(time_point deadline, uint64_t owner_id, callback on_expiry);

  void remove_callback(time_point deadline, uint64_t owner_id);

private:
  void run_callbacks(time_point deadline);

  caf::actor_system& system_;
  std::mutex mutex_;
  std::set<time_point> armed_deadlines_;
  std::map<std::pair<time_point, uint64_t>, callback> callbacks_;
};

} // namespace swactor::runtime
