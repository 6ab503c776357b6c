#include "supervision/child_lifecycle.hpp"

#include "util/assert.hpp"
#include "util/clock.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <format>

namespace swactor::supervision {

std::string format_exit(const child& target) {
  // A supervisor's reason is a chain that already starts with its cause.
  return target.supervisor && target.reason.view().starts_with('\'')
           ? std::string{target.reason}
           : std::format("{}: {}", quote(target.get_name()), target.reason);
}

void child_lifecycle::schedule_start(child& target, child::start_cause cause) {
  target.last_start_cause = cause;
  bool was_lost = std::exchange(target.has_unhandled_loss, false);
  if (target.supervisor && table_.is_owned_by_node()
      && target.is_stored_inactive())
    target.supervisor->keeps_child_states = false;
  if (!target.supervisor || target.stored_state != persisted_state::started)
    table_.set_stored_state(target, persisted_state::none);
  if (target.state == child_state::restarting && !was_lost)
    return;
  bool is_restart = cause == child::start_cause::restart
                    && target.generation != generation{}
                    && target.state != child_state::pending;
  table_.set_state(target, child_state::restarting);
  if (is_restart) {
    if (!std::exchange(target.is_restart_counted, false))
      ++target.restart_count;
    effects_.report_event(event_kind::restarting, target, target.reason);
  }
}

void child_lifecycle::mark_running(child& target) {
  target.has_finished_starting = true;
  bool is_continued =
    target.supervisor
    && std::exchange(target.supervisor->continues_generation, false);
  target.running_since =
    is_continued ? std::min(target.running_since, now_) : now_;
  table_.set_state(target, child_state::running);
  schedule_failure_count_reset(target);
  if (target.next_action == child::post_exit_action::none)
    sequencer_.remove(target);
  commands_.complete(target, awaited_transition::start);
}

void child_lifecycle::deactivate(child& target, child_state state) {
  SWACTOR_ASSERT(is_inactive(state));
  timers_.cancel(target.id);
  target.backoff_deadline = {};
  sequencer_.remove(target);
  target.has_unhandled_loss = false;
  target.is_restart_counted = false;
  if (target.supervisor)
    target.supervisor->continues_generation = false;
  table_.set_state(target, state);
  if (target.has_pending_command)
    commands_.complete(
      target, awaited_transition::start,
      {errc::start_failed, "{} did not start: {}", quote(target.get_name()),
       target.reason.empty() ? "it was stopped" : target.reason.view()});
}

void child_lifecycle::erase(child& target) {
  if (target.supervisor)
    erase_children(target);
  if (!is_inactive(target.state))
    deactivate(target, child_state::stopped);
  table_.detach(target);
  commands_.complete(target, awaited_transition::stop);
  table_.release(target);
}

void child_lifecycle::erase_children(child& supervisor) {
  table_.for_each_child(supervisor, [this](child& member) { erase(member); });
}

void child_lifecycle::stop(child& target, stop_mode mode) {
  if (!target.supervisor) {
    if (target.state != child_state::stopping)
      table_.set_state(target, child_state::stopping);
    else if (mode == stop_mode::graceful)
      return;
    effects_.stop_instance(target, mode);
  } else if (mode == stop_mode::kill) {
    stop_supervisor(target, exit_kind::failure, "killed", mode);
  } else {
    if (target.state != child_state::stopping)
      stop_supervisor(target, exit_kind::lost, {}, mode);
    auto timeout = target.spec.options().shutdown;
    if (timeout && !timers_.contains(target.id))
      timers_.set(target.id, util::add_saturating(now_, *timeout));
  }
}

void child_lifecycle::stop_supervisor(child& supervisor, exit_kind outcome,
                                      std::string_view reason, stop_mode mode) {
  auto& state = *supervisor.supervisor;
  state.continues_generation = false;
  bool was_stopping = supervisor.state == child_state::stopping;
  // The first failure is the cause; a kill during the stop does not replace it.
  if (!was_stopping || state.outcome != exit_kind::failure) {
    state.outcome = outcome;
    supervisor.reason = util::truncate_utf8(reason);
  }
  if (!was_stopping) {
    timers_.cancel(supervisor.id);
    table_.set_state(supervisor, child_state::stopping);
  }
  if (supervisor.stored_state == persisted_state::started)
    table_.set_stored_state(supervisor, persisted_state::none);
  for (auto* running : {state.boot_sequence, state.latest_sequence})
    if (running != nullptr && !running->is_cancelled())
      sequencer_.cancel(*running);
  bool is_pool = supervisor.spec.supervisor()->pool_model().has_value();
  // Without a sequence, all children stop concurrently.
  auto* stop_sequence =
    is_pool || mode == stop_mode::kill ? nullptr : &sequencer_.open(supervisor);
  if (stop_sequence != nullptr)
    stop_sequence->members.reserve(state.alive_count);
  table_.for_each_child(supervisor, [&](child& member) {
    if (member.sequence != nullptr)
      sequencer_.cancel(*member.sequence);
    if (!member.is_alive()) {
      if (is_pool)
        erase(member);
      else if (!is_inactive(member.state))
        deactivate(member, child_state::stopped);
      return;
    }
    member.set_final_action(is_pool || member.is_temporary()
                              ? child::post_exit_action::erase
                              : child::post_exit_action::deactivate);
    if (stop_sequence != nullptr)
      sequencer_.append(*stop_sequence, member);
    else
      stop(member, mode);
  });
  if (stop_sequence != nullptr)
    sequencer::close(*stop_sequence);
  sequencer_.mark_due(supervisor);
}

void child_lifecycle::escalate(child& cause, std::string_view reason) {
  auto& parent = table_.get_parent(cause);
  stop_supervisor(parent, exit_kind::failure,
                  std::format("{} -> {} {}", format_exit(cause),
                              quote(parent.get_name()), reason),
                  stop_mode::graceful);
}

void child_lifecycle::mark_stuck(child& target) {
  if (std::exchange(target.is_stuck, true))
    return;
  auto& parent = table_.get_parent(target);
  ++parent.supervisor->stuck_count;
  SWACTOR_ASSERT(parent.supervisor->stuck_count
                 <= parent.supervisor->alive_count);
  if (!target.supervisor) {
    target.reason.assign("stuck: it has not ended since it was killed");
    table_.set_state(target, child_state::stopping);
    record_failure(
      errc::stuck,
      std::format("{} is {}", quote(target.get_name()), target.reason));
  } else if (target.supervisor->outcome != exit_kind::failure) {
    target.supervisor->outcome = exit_kind::failure;
    target.reason.assign(
      std::format("a child of {} is stuck", quote(target.get_name())));
  }
  effects_.on_child_changed(target);
  effects_.report_event(event_kind::stuck, target, target.reason);
  util::error error{errc::stuck, "{}: {}", quote(target.get_name()),
                    target.reason};
  commands_.complete(target, awaited_transition::stop, error);
  commands_.complete(target, awaited_transition::start, error);
  sequencer_.mark_due(target);
  if (parent.state == child_state::stopping)
    sequencer_.mark_due(parent);
  else if (!target.is_root())
    escalate(target, "cannot replace it");
}

void child_lifecycle::schedule_failure_count_reset(const child& target) {
  if (target.failure_count > 0 && target.state == child_state::running
      && policy_.has_stored_counts(target))
    timers_.set(target.id,
                util::add_saturating(target.running_since,
                                     policy_.get_backoff(target).reset_after));
}

void child_lifecycle::process_timers() {
  while (auto id = timers_.pop_due(now_)) {
    auto& target = table_[*id];
    bool is_reset_timer = target.supervisor
                            ? target.state == child_state::running
                            : target.is_alive();
    if (is_reset_timer) {
      if (target.has_finished_starting
          && std::exchange(target.failure_count, 0) > 0)
        effects_.save_child(target);
      continue;
    }
    if (target.state == child_state::stopping)
      stop_supervisor(target, exit_kind::failure,
                      "killed, since it did not stop within its deadline",
                      stop_mode::kill);
    sequencer_.mark_due(target);
  }
}

void child_lifecycle::record_failure(errc code, std::string_view message) {
  if (!first_failure_)
    first_failure_ = util::error{code, message};
}

} // namespace swactor::supervision
