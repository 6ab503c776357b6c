#pragma once

#include "swactor/time.hpp"

#include <functional>
#include <map>

namespace swactor::test {

/// Simulated time, which advances from one scheduled event to the next.
class virtual_clock {
public:
  /// Returns whether `condition` became true within `timeout`.
  bool run_until(duration timeout, const std::function<bool()>& condition) {
    auto deadline = now + timeout;
    while (!condition()) {
      if (events_.empty() || events_.begin()->first > deadline) {
        now = deadline;
        return false;
      }
      auto next = events_.extract(events_.begin());
      now = next.key();
      next.mapped()();
    }
    return true;
  }

  void run_for(duration interval) {
    run_until(interval, [] { return false; });
  }

  time_point now{std::chrono::hours{1}};

protected:
  void schedule(duration delay, std::function<void()> action) {
    events_.emplace(now + delay, std::move(action));
  }

private:
  std::multimap<time_point, std::function<void()>> events_;
};

} // namespace swactor::test
