#include "runtime/expiry_timer.hpp"

#include "caf_compat/core.hpp"
#include "util/clock.hpp"

#include <bit>

namespace swactor::runtime {

time_point expiry_timer::compute_deadline(time_point now, duration timeout) {
  // With steps that are powers of two, similar timeouts share deadlines too.
  duration step{static_cast<duration::rep>(
    std::bit_floor(static_cast<uint64_t>(timeout.count() / 32) | 1))};
  auto latest = util::add_saturating(util::add_saturating(now, timeout), step);
  return latest == never ? never : latest - latest.time_since_epoch() % step;
}

void expiry_timer::arm(time_point deadline) {
  std::unique_lock guard{mutex_};
  if (deadline == never || !armed_deadlines_.insert(deadline).second)
    return;
  guard.unlock();
  caf_compat::call_after(system_, deadline - boot_clock::now(),
                         [self = weak_from_this(), deadline] {
                           if (auto timer = self.lock())
                             timer->run_callbacks(deadline);
                         });
}

void expiry_timer::add_callback(time_point deadline, uint64_t owner_id,
                                callback on_expiry) {
  std::scoped_lock guard{mutex_};
  callbacks_.try_emplace({deadline, owner_id}, std::move(on_expiry));
}

void expiry_timer::remove_callback(time_point deadline, uint64_t owner_id) {
  std::scoped_lock guard{mutex_};
  callbacks_.erase({deadline, owner_id});
}

void expiry_timer::run_callbacks(time_point deadline) {
  std::unique_lock guard{mutex_};
  armed_deadlines_.erase(deadline);
  while (!callbacks_.empty() && callbacks_.begin()->first.first <= deadline) {
    auto due = callbacks_.extract(callbacks_.begin());
    guard.unlock();
    due.mapped()(deadline);
    guard.lock();
  }
}

} // namespace swactor::runtime
