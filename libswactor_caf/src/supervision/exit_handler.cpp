#include "supervision/exit_handler.hpp"

#include "util/assert.hpp"
#include "util/clock.hpp"
#include "util/shared_string.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <format>

namespace swactor::supervision {

namespace {

/// Returns whether an `auto_shutdown` of `supervisor` is final. Otherwise its
/// own supervisor restarts it.
bool is_auto_shutdown_final(const child& supervisor) {
  return supervisor.is_root() || supervisor.spec.options().restart != permanent;
}

/// Returns whether `target`, which its supervisor was about to stop, has
/// finished by itself.
bool has_finished_early(const child& target, exit_kind kind) {
  if (target.supervisor)
    return target.stored_state == persisted_state::finished;
  return kind == exit_kind::clean && !target.is_stored_inactive()
         && target.spec.options().restart == transient;
}

} // namespace

void exit_handler::handle_exit(child& target, exit_kind kind,
                               std::string_view reason) {
  SWACTOR_ASSERT(target.is_alive());
  SWACTOR_ASSERT(!target.supervisor || target.supervisor->alive_count == 0);
  auto action = std::exchange(target.next_action, post_exit_action::none);
  // A host that stops a child out of order, at the deadline of the shutdown,
  // must not make the strategy end that child or its supervisor permanently.
  if (action == post_exit_action::none && kind == exit_kind::lost
      && table_.is_shutting_down())
    action = target.is_temporary() ? post_exit_action::erase
                                   : post_exit_action::deactivate;
  bool is_requested = action != post_exit_action::none;
  // A child that finishes its work in its initialiser counts as started.
  if (!target.has_finished_starting && kind == exit_kind::clean
      && !is_requested)
    lifecycle_.mark_running(target);
  bool was_up = target.has_finished_starting;
  auto uptime = target.get_uptime(lifecycle_.get_time());
  release_instance(target, uptime);

  bool is_failure =
    kind == exit_kind::failure || (kind == exit_kind::lost && !is_requested);
  target.reason.assign(is_failure || !is_requested ? reason : "");
  effects_.report_event(is_failure ? event_kind::failed : event_kind::stopped,
                        target, reason);
  if (is_failure && table_.is_shutting_down())
    lifecycle_.record_failure(errc::child_failed, format_exit(target));

  if (action == post_exit_action::deactivate)
    store_early_finish(target, kind);
  if (is_requested)
    return handle_requested_exit(target, action);
  if (target.is_root())
    return handle_root_exit(target, kind);
  if (!was_up && try_handle_failed_start(target, kind))
    return;
  if (kind != exit_kind::lost || target.is_temporary()
      || !table_.get_parent(target).supervisor->ties_siblings)
    return apply_restart_policy(target, kind, uptime);
  // Deferred, so that tied siblings that are lost together share one restart.
  target.has_unhandled_loss = true;
  table_.set_state(target, child_state::restarting);
  relocations_.push_back({target.get_member_key(), target.token, uptime});
}

void exit_handler::handle_inherited_losses(child& supervisor) {
  const util::shared_string reason{"it was not found after a change of leader"};
  // Children that must not start twice go first, before a group restart can
  // include them.
  for (bool is_recorded_only : {true, false}) {
    table_.for_each_child(supervisor, [&](child& member) {
      if (!member.has_unhandled_loss
          || (is_recorded_only
              && member.stored_state != persisted_state::started))
        return;
      if (!member.is_restart_counted || member.reason.empty())
        member.reason = reason;
      apply_restart_policy(member, exit_kind::lost, {});
    });
  }
}

void exit_handler::evict(const child& target, const char* reason) {
  if (!target.is_temporary())
    relocations_.push_back({target.get_member_key(), target.token,
                            target.get_uptime(lifecycle_.get_time()), reason});
}

void exit_handler::process_relocations() {
  // In start order, the first child's group includes the later children. In
  // reverse order, each child would list its siblings again.
  auto batch = std::exchange(relocations_, {});
  std::ranges::sort(batch, {}, &relocation::key);
  for (const auto& [key, token, uptime, reason] : batch) {
    auto& target = table_[key.id];
    if (target.start_index != key.start_index || target.token != token)
      continue;
    if (target.has_unhandled_loss)
      apply_restart_policy(target, exit_kind::lost, uptime);
    else if (target.is_alive() && target.next_action == post_exit_action::none)
      restart(target,
              policy_.get_eviction_group(target, reason, uptime,
                                         lifecycle_.get_time()),
              {});
  }
}

void exit_handler::on_start_index_changed(const child& target,
                                          uint64_t previous_index) {
  for (auto& entry : relocations_)
    if (entry.key.start_index == previous_index)
      entry.key.start_index = target.start_index;
}

void exit_handler::release_instance(child& target, duration uptime) {
  auto& parent = table_.get_parent(target);
  target.has_finished_starting = false;
  if (uptime >= policy_.get_backoff(target).reset_after
      && std::exchange(target.failure_count, 0) > 0
      && policy_.has_stored_counts(target))
    effects_.save_child(target);
  if (std::exchange(target.is_stuck, false))
    --parent.supervisor->stuck_count;
  lifecycle_.get_timers().cancel(target.id);
  if (target.supervisor) {
    if (auto* stop_sequence = target.supervisor->latest_sequence)
      sequencer_.cancel(*stop_sequence);
    if (!table_.is_owned_by_node() && target.supervisor->has_edited_children)
      lifecycle_.erase_children(target);
  }
  if (parent.state == child_state::stopping)
    sequencer_.mark_due(parent);
}

void exit_handler::handle_requested_exit(child& target,
                                         post_exit_action action) {
  if (action == post_exit_action::erase) {
    lifecycle_.erase(target);
  } else if (action == post_exit_action::deactivate) {
    // A later leader must not treat the child as lost.
    if (target.stored_state == persisted_state::started)
      table_.set_stored_state(target, persisted_state::none);
    lifecycle_.deactivate(target,
                          target.stored_state == persisted_state::finished
                            ? child_state::finished
                            : child_state::stopped);
    commands_.complete(target, awaited_transition::stop);
  } else {
    lifecycle_.schedule_start(target, child::start_cause::restart);
    sequencer_.mark_due(target);
  }
}

void exit_handler::handle_root_exit(child& root, exit_kind kind) {
  if (kind == exit_kind::clean) {
    table_.set_stored_state(root, persisted_state::finished);
    return lifecycle_.deactivate(root, child_state::finished);
  }
  lifecycle_.record_failure(errc::escalated, format_exit(root));
  lifecycle_.deactivate(root, child_state::failed);
  if (!table_.is_owned_by_node())
    return;
  root.backoff_deadline = util::add_saturating(
    lifecycle_.get_time(), restart_policy::record_root_failure(root));
  lifecycle_.schedule_start(root, child::start_cause::restart);
  sequencer_.mark_due(root);
}

bool exit_handler::try_handle_failed_start(child& target, exit_kind kind) {
  if (kind == exit_kind::lost) {
    if (target.is_temporary())
      return false;
    // No sibling relies on the instance yet, so it only needs another node.
    lifecycle_.schedule_start(target, target.last_start_cause);
    sequencer_.mark_due(target);
    return true;
  }
  switch (target.last_start_cause) {
    case child::start_cause::boot:
      if (table_.get_parent(target).state != child_state::starting)
        return false;
      lifecycle_.deactivate(target, child_state::failed);
      lifecycle_.escalate(target, "failed to start");
      return true;
    case child::start_cause::added:
      lifecycle_.erase(target);
      return true;
    case child::start_cause::manual:
      table_.set_stored_state(target, persisted_state::stopped);
      lifecycle_.deactivate(target, child_state::stopped);
      return true;
    default:
      return false;
  }
}

void exit_handler::apply_restart_policy(child& target, exit_kind kind,
                                        duration uptime) {
  auto [action, reason, group, delay] =
    policy_.decide_restart(target, kind, uptime, lifecycle_.get_time());
  switch (action) {
    case decision::verb::leave:
      return finish_without_restart(target, kind);
    case decision::verb::give_up:
      target.reason = util::truncate_utf8(
        std::format("gave up, since {}: {}", reason, target.reason));
      effects_.report_event(event_kind::gave_up, target, target.reason);
      return finish_without_restart(target, exit_kind::failure);
    case decision::verb::escalate:
      lifecycle_.deactivate(target, child_state::failed);
      return lifecycle_.escalate(target, reason);
    default:
      lifecycle_.schedule_start(target, child::start_cause::restart);
      return restart(target, std::move(group), delay.value_or(duration{}));
  }
}

void exit_handler::restart(child& target, std::vector<child*> group,
                           duration delay) {
  auto* first = &target;
  if (!group.empty() || table_.get_parent(target).supervisor->ties_siblings) {
    first = &open_restart_sequence(target, std::move(group));
  } else if (target.is_alive()) {
    target.next_action = post_exit_action::restart;
    lifecycle_.stop(target, stop_mode::graceful);
  }
  // Delaying `first` delays the whole group. `target` keeps a delay of its own,
  // since `first` may yet be stopped or removed.
  if (delay > duration::zero())
    for (auto* member : {first, &target})
      member->backoff_deadline =
        std::max(member->backoff_deadline,
                 util::add_saturating(lifecycle_.get_time(), delay));
  sequencer_.mark_due(target);
}

child& exit_handler::open_restart_sequence(child& target,
                                           std::vector<child*> group) {
  auto& parent = table_.get_parent(target);
  auto& restart_sequence = sequencer_.open(parent);
  // After a change of leader, earlier siblings may still be starting.
  if (auto* boot = parent.supervisor->boot_sequence;
      boot != nullptr && parent.supervisor->ties_siblings)
    sequencer_.merge(restart_sequence, *boot);
  auto* first = &target;
  group.push_back(&target);
  for (auto* member : group) {
    if (member->state == child_state::failed
        || (!member->is_alive() && table_.is_stopped_by_operator(*member)))
      continue;
    // The strategy restarts the whole subtree of a sibling.
    if (member != &target && member->supervisor && member->is_alive())
      member->supervisor->keeps_child_states = false;
    sequencer_.append(restart_sequence, *member);
    if (!member->is_alive())
      lifecycle_.schedule_start(*member, child::start_cause::restart);
    else if (member->next_action == post_exit_action::none)
      member->next_action = member->is_temporary() ? post_exit_action::erase
                                                   : post_exit_action::restart;
    bool will_start = member->next_action == post_exit_action::none
                      || member->next_action == post_exit_action::restart;
    if (will_start && member->start_index < first->start_index)
      first = member;
  }
  sequencer::close(restart_sequence);
  return *first;
}

void exit_handler::finish_without_restart(child& target, exit_kind kind) {
  auto& parent = table_.get_parent(target);
  const auto& parent_spec = *parent.spec.supervisor();
  bool is_clean = kind == exit_kind::clean;
  bool is_significant = target.spec.options().significant;
  auto cause = is_clean && !is_significant ? "" : format_exit(target);
  if (!is_clean)
    lifecycle_.record_failure(errc::child_failed, cause);
  bool is_erased = target.is_temporary() || parent_spec.pool_model();
  if (is_erased) {
    lifecycle_.erase(target);
  } else {
    table_.set_stored_state(target, is_clean ? persisted_state::finished
                                             : persisted_state::failed);
    lifecycle_.deactivate(target, is_clean ? child_state::finished
                                           : child_state::failed);
  }
  if (!is_significant
      || (parent_spec.options().auto_shutdown == auto_shutdown::all_significant
          && parent.supervisor->significant_count > 0))
    return;
  parent.supervisor->keeps_child_states = false;
  store_auto_shutdown(parent, is_erased ? nullptr : &target);
  lifecycle_.stop_supervisor(
    parent, exit_kind::clean,
    std::format("{} -> {} shut down, since that child was significant", cause,
                quote(parent.get_name())),
    stop_mode::graceful);
}

void exit_handler::store_early_finish(child& target, exit_kind kind) {
  if (!table_.is_owned_by_node() || !has_finished_early(target, kind))
    return;
  auto& parent = table_.get_parent(target);
  // `finished` must not be stored without the `auto_shutdown` that follows it.
  if (!is_last_significant(target)) {
    table_.set_stored_state(target, persisted_state::finished);
  } else if (table_.is_shutting_down() && is_auto_shutdown_final(parent)) {
    table_.set_stored_state(target, persisted_state::finished);
    store_auto_shutdown(parent, &target);
  }
}

void exit_handler::store_auto_shutdown(child& supervisor, child* trigger) {
  if (!is_auto_shutdown_final(supervisor)) {
    // The supervisor may restart only with the next start of the node, and
    // `trigger` must run again then.
    if (table_.is_shutting_down() && trigger != nullptr)
      table_.set_stored_state(*trigger, persisted_state::none);
  } else if (!supervisor.is_stored_inactive()
             && (supervisor.next_action == post_exit_action::none
                 || table_.is_shutting_down())) {
    // Stored at once, so that a later leader completes the shutdown.
    table_.set_stored_state(supervisor, persisted_state::finished);
  }
}

bool exit_handler::is_last_significant(const child& target) const {
  if (!target.spec.options().significant)
    return false;
  const auto& parent = table_.get_parent(target);
  if (parent.spec.supervisor()->options().auto_shutdown
      == auto_shutdown::any_significant)
    return true;
  for (auto id = parent.supervisor->first_child; id != no_child;
       id = table_[id].next_sibling)
    if (id != target.id && table_[id].spec.options().significant
        && !table_[id].is_stored_inactive())
      return false;
  return true;
}

} // namespace swactor::supervision
