#include "simulation/engine/simulated_actor.hpp"

#include "simulation/engine/simulated_cluster.hpp"

namespace swactor::sim {

simulated_actor::simulated_actor(node_process& owner)
  : process_(owner), cluster_(owner.cluster) {}

bool simulated_actor::is_runnable() const {
  return process_.is_running() && !is_stalled();
}

bool simulated_actor::is_stalled() const {
  return cluster_.now() < stall_end_;
}

void simulated_actor::schedule_batch() {
  auto delay =
    cluster_.rng.next_duration(cluster_.rng.next_chance(3) ? 5ms : 100us);
  if (auto resume_at =
        std::max({cluster_.now(), process_.pause_end, stall_end_});
      resume_at != never)
    cluster_.schedule_at(resume_at + delay, [this] { process_mailbox(); });
}

void simulated_actor::process_mailbox() {
  if (!process_.is_alive())
    return;
  if (!is_runnable())
    return schedule_batch();
  // A message stays in the mailbox while it runs, so that a nested `post` does
  // not schedule the actor again.
  do {
    mailbox_.front()();
    mailbox_.pop_front();
  } while (!mailbox_.empty() && cluster_.rng.next_chance(80));
  if (!mailbox_.empty())
    schedule_batch();
  finish_batch();
}

void simulated_actor::finish_batch() {
  ++progress_count_;
  auto deadline = advance();
  overdue_batch_count_ =
    deadline <= process_.now() ? overdue_batch_count_ + 1 : 0;
  if (overdue_batch_count_ > 100)
    throw violation{"progress", "{} spins on a past deadline",
                    process_.get_name()};
  if (deadline >= timer_deadline_)
    return;
  timer_deadline_ = deadline;
  cluster_.schedule_at(process_.to_global_time(deadline), [this, deadline] {
    if (timer_deadline_ != deadline)
      return;
    timer_deadline_ = never;
    dispatch([] {});
  });
}

} // namespace swactor::sim
