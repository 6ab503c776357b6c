#include "runtime/child_event_queue.hpp"

#include "runtime/state_machine_actor.hpp"
#include "util/assert.hpp"

#include <algorithm>

namespace swactor::runtime {

void child_event_queue::push(child_event added,
                             caf_compat::execution_context* context) {
  bool is_exit = added.type == child_event::kind::exited;
  std::unique_lock guard{mutex_};
  if (!owner_)
    return;
  events_.push_back(std::move(added));
  if ((is_wakeup_suppressed_ && context != nullptr)
      || std::exchange(is_wakeup_pending_, true))
    return;
  if (is_exit && burst_countdown_ > 0)
    context = nullptr;
  auto owner = owner_;
  guard.unlock();
  state_machine_actor::wake(owner, context);
}

void child_event_queue::take_all(std::vector<child_event>& batch) {
  SWACTOR_ASSERT(batch.empty());
  std::scoped_lock guard{mutex_};
  batch.swap(events_);
  is_wakeup_pending_ = is_wakeup_suppressed_ = false;
  if constexpr (caf_compat::stealing_scans_queue) {
    auto exit_count =
      std::ranges::count(batch, child_event::kind::exited, &child_event::type);
    if (exit_count > 1)
      burst_countdown_ = burst_batch_count;
    else if (exit_count == 1 && burst_countdown_ > 0)
      --burst_countdown_;
  }
}

void child_event_queue::suppress_scheduler_wakeups() {
  std::scoped_lock guard{mutex_};
  is_wakeup_suppressed_ = true;
}

void child_event_queue::close() {
  // Destroyed after the lock is released: an event may hold an actor's last
  // handle, and that actor's monitor calls `push`.
  std::vector<child_event> dropped;
  std::scoped_lock guard{mutex_};
  dropped.swap(events_);
  owner_ = nullptr;
}

} // namespace swactor::runtime
