#pragma once

#include "supervision/restart_policy.hpp"
#include "supervision/sequencer.hpp"
#include "util/timer_heap.hpp"

namespace swactor::supervision {

/// Returns the exit reason of `target`, preceded by the name of its cause.
std::string format_exit(const child& target);

/// Performs the state transitions that need no restart decision and no
/// placement, and owns the timers of the children.
class child_lifecycle {
public:
  child_lifecycle(tree_effects& effects, child_table& table,
                  pending_commands& commands, sequencer& order,
                  const restart_policy& policy)
    : effects_(effects),
      table_(table),
      commands_(commands),
      sequencer_(order),
      policy_(policy) {}

  /// Sets the state `restarting`, from which `child_launcher` starts a child
  /// once the child is due.
  void schedule_start(child& target, child::start_cause cause);

  /// Sets the state `running`, and lets the sequence of `target` proceed.
  void mark_running(child& target);

  /// Sets the inactive `state`, and fails the commands that await a start.
  void deactivate(child& target, child_state state);

  /// Erases `target` and its descendants.
  void erase(child& target);

  void erase_children(child& supervisor);

  /// Stops the instance of an actor, a task or a supervisor.
  void stop(child& target, stop_mode mode);

  /// Stops all children; then `supervisor` exits with `outcome` and `reason`.
  void stop_supervisor(child& supervisor, exit_kind outcome,
                       std::string_view reason, stop_mode mode);

  /// Fails the supervisor of `cause`.
  void escalate(child& cause, std::string_view reason);

  /// Handles an instance that has not exited after a kill, or a supervisor
  /// whose remaining children are all stuck.
  void mark_stuck(child& target);

  /// A stored failure count must also be reset in the store, while the child
  /// runs.
  void schedule_failure_count_reset(const child& target);

  /// Handles the timers that have expired.
  void process_timers();

  /// A child has at most one timer: its backoff delay, its
  /// `backoff.reset_after`, or the deadline of a stopping supervisor.
  auto& get_timers(this auto& self) noexcept {
    return self.timers_;
  }

  /// Sets the time of the event that is being handled.
  void set_time(time_point now) noexcept {
    now_ = now;
  }

  time_point get_time() const noexcept {
    return now_;
  }

  /// Records a failure that no restart repairs. Only the first one is kept.
  void record_failure(errc code, std::string_view message);

  const util::error& get_first_failure() const noexcept {
    return first_failure_;
  }

private:
  tree_effects& effects_;
  child_table& table_;
  pending_commands& commands_;
  sequencer& sequencer_;
  const restart_policy& policy_;
  time_point now_{};
  util::timer_heap timers_;
  util::error first_failure_;
};

} // namespace swactor::supervision
