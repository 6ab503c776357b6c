#include "supervision/child_launcher.hpp"

#include "supervision/replicas.hpp"
#include "util/assert.hpp"
#include "util/ids.hpp"
#include "util/strings.hpp"

#include <format>

namespace swactor::supervision {

void child_launcher::launch_after_backoff(child& target) {
  if (target.backoff_deadline > lifecycle_.get_time())
    return lifecycle_.get_timers().set(target.id, target.backoff_deadline);
  lifecycle_.get_timers().cancel(target.id);
  launch(target);
}

bool child_launcher::try_prepare_supervisor(child& supervisor) {
  auto result = policy_.create_strategy(supervisor);
  if (result && !table_.is_owned_by_node()
      && supervisor.supervisor->has_edited_children)
    result = recreate_children(supervisor);
  if (!result)
    lifecycle_.stop_supervisor(supervisor, exit_kind::failure,
                               result.error().message, stop_mode::graceful);
  return result.has_value();
}

sequence& child_launcher::open_boot_sequence(child& supervisor) {
  auto& state = *supervisor.supervisor;
  state.keeps_child_states = table_.is_owned_by_node();
  state.boot_sequence = &sequencer_.open(supervisor);
  return *state.boot_sequence;
}

void child_launcher::schedule_boot(child& target, child::start_cause cause,
                                   sequence* boot) {
  target.last_start_cause = cause;
  // For an unhandled loss, `schedule_start` counts the restart.
  if (target.generation != generation{} && !target.has_unhandled_loss
      && !std::exchange(target.is_restart_counted, false))
    ++target.restart_count;
  table_.set_state(target, child_state::restarting);
  if (boot != nullptr)
    sequencer_.append(*boot, target);
  sequencer_.mark_due(target);
}

void child_launcher::complete_boot(child& supervisor) {
  table_.set_stored_state(supervisor, persisted_state::started);
  if (!supervisor.has_finished_starting) {
    effects_.report_event(event_kind::started, supervisor, {});
    lifecycle_.mark_running(supervisor);
  }
}

bool child_launcher::retry_next() {
  if (is_at_start_limit())
    return false;
  if (std::exchange(needs_pending_retry_, false)) {
    retry_pending_children();
    return true;
  }
  if (deferred_starts_.empty())
    return false;
  auto key = deferred_starts_.extract(deferred_starts_.begin()).value();
  if (table_[key.id].start_index == key.start_index)
    retry_child(table_[key.id]);
  return true;
}

void child_launcher::launch(child& target) {
  SWACTOR_ASSERT(!target.is_alive());
  target.is_restart_counted = false;
  if (target.supervisor)
    return launch_supervisor(target);
  if (is_at_start_limit())
    return defer_start(target);
  auto result = effects_.start_instance(target);
  if (result.token == fencing_token{})
    return mark_pending(target, result);
  if (policy_.needs_start_record(target))
    table_.set_stored_state(target, persisted_state::started);
  const auto* previous_node = std::exchange(target.node, result.node);
  target.token = result.token;
  target.generation = util::get_successor(target.generation);
  table_.set_state(target, child_state::starting);
  if (previous_node != nullptr && previous_node != result.node)
    effects_.report_event(event_kind::moved, target,
                          std::format("from {}", *previous_node));
}

void child_launcher::launch_supervisor(child& supervisor) {
  auto& state = *supervisor.supervisor;
  SWACTOR_ASSERT(state.alive_count == 0);
  if (!state.continues_generation) {
    supervisor.generation = util::get_successor(supervisor.generation);
    state.window.reset();
  }
  table_.set_state(supervisor, child_state::starting);
  if (!try_prepare_supervisor(supervisor))
    return;
  if (!state.keeps_child_states)
    reset_children(supervisor);
  auto cause = supervisor.stored_state == persisted_state::started
                 ? child::start_cause::restart
                 : child::start_cause::boot;
  auto& boot = open_boot_sequence(supervisor);
  bool has_losses = false;
  table_.for_each_child(supervisor, [&](child& member) {
    if (member.is_stored_inactive())
      return;
    member.has_unhandled_loss =
      !member.supervisor && member.stored_state == persisted_state::started;
    has_losses = has_losses || member.has_unhandled_loss;
    schedule_boot(member, cause, &boot);
  });
  sequencer::close(boot);
  if (has_losses)
    exits_.handle_inherited_losses(supervisor);
}

void child_launcher::mark_pending(child& target, const start_result& result) {
  auto reason = util::truncate_utf8(result.pending_reason);
  // The complement of `start_index` collides with no class of `tree_effects`.
  auto class_id = result.class_id != 0 ? result.class_id : ~target.start_index;
  bool has_new_reason = table_.get_pending_queue().insert(
    target.get_member_key(), class_id, reason);
  if (target.state != child_state::pending) {
    table_.set_state(target, child_state::pending);
    effects_.report_event(event_kind::pending, target, reason);
    commands_.acknowledge_start(target);
  } else if (has_new_reason) {
    effects_.on_child_changed(target);
  }
}

void child_launcher::retry_child(child& target) {
  if (target.state == child_state::pending)
    launch(target);
  if (target.sequence != nullptr || target.state == child_state::restarting)
    sequencer_.mark_due(target);
}

void child_launcher::retry_pending_children() {
  auto& queue = table_.get_pending_queue();
  bool is_complete = queue.retry([this](child_id id) {
    if (is_at_start_limit())
      return false;
    retry_child(table_[id]);
    return true;
  });
  if (!is_complete)
    needs_pending_retry_ = true;
  else if (std::exchange(needs_reason_flush_, false))
    queue.flush_reason_changes(
      [this](child_id id) { effects_.on_child_changed(table_[id]); });
}

std::expected<void, util::error>
child_launcher::recreate_children(child& supervisor) {
  lifecycle_.erase_children(supervisor);
  for (const auto& spec : supervisor.spec.supervisor()->children()) {
    if (auto result = table_.check_names(spec); !result)
      return result;
    for_each_replica(spec, [&](const child_spec& replica) {
      table_.insert(supervisor, replica, true);
    });
  }
  supervisor.supervisor->has_edited_children = false;
  return {};
}

void child_launcher::reset_children(child& supervisor) {
  table_.set_stored_state(supervisor, persisted_state::none);
  table_.for_each_child(supervisor, [this](child& member) {
    if (member.stored_state == persisted_state::started && !member.supervisor
        && member.is_temporary())
      return lifecycle_.erase(member);
    bool had_counts =
      member.counted_restart_count > 0 || member.failure_count > 0;
    member.counted_restart_count = 0;
    member.failure_count = 0;
    member.window.reset();
    if (member.supervisor)
      member.supervisor->keeps_child_states = false;
    if (member.stored_state != persisted_state::none
        && !table_.is_stopped_by_operator(member))
      table_.set_stored_state(member, persisted_state::none);
    else if (had_counts && policy_.has_stored_counts(member))
      effects_.save_child(member);
  });
}

} // namespace swactor::supervision
