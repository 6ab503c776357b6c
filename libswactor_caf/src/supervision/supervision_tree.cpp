#include "supervision/supervision_tree.hpp"

#include "util/strings.hpp"

#include <algorithm>

namespace swactor::supervision {

supervision_tree::supervision_tree(tree_effects& effects,
                                   const strategies& registry, owner_kind owner,
                                   uint32_t seed)
  : effects_(effects),
    table_(effects, owner),
    sequencer_(effects, table_, commands_),
    policy_(effects, table_, registry, seed),
    lifecycle_(effects, table_, commands_, sequencer_, policy_),
    exits_(effects, table_, commands_, sequencer_, policy_, lifecycle_),
    launcher_(effects, table_, commands_, sequencer_, policy_, lifecycle_,
              exits_),
    takeover_(effects, table_, sequencer_, policy_, lifecycle_, exits_,
              launcher_),
    command_handler_(effects, table_, commands_, sequencer_, policy_,
                     lifecycle_, exits_, launcher_) {}

void supervision_tree::shut_down(stop_mode mode, time_point now) {
  lifecycle_.set_time(now);
  auto& top = table_.get_sentinel_root();
  // Not through `set_state`: `top` has no parent, and no effect reports it.
  top.state = child_state::stopping;
  lifecycle_.stop_supervisor(top, exit_kind::clean, {}, mode);
}

child* supervision_tree::begin_event(child_id id, fencing_token token,
                                     time_point now) {
  lifecycle_.set_time(now);
  auto* target = table_.find_instance(id);
  return target != nullptr && target->token == token ? target : nullptr;
}

void supervision_tree::on_started(child_id id, fencing_token token,
                                  time_point now) {
  auto* target = begin_event(id, token, now);
  if (target == nullptr || target->state != child_state::starting)
    return;
  effects_.report_event(event_kind::started, *target, {});
  if (!target->spec.options().ready_within)
    lifecycle_.mark_running(*target);
}

void supervision_tree::on_ready(child_id id, fencing_token token,
                                time_point now) {
  auto* target = begin_event(id, token, now);
  if (target == nullptr || target->state != child_state::starting)
    return;
  effects_.report_event(event_kind::ready, *target, {});
  lifecycle_.mark_running(*target);
}

void supervision_tree::on_stuck(child_id id, fencing_token token,
                                time_point now) {
  if (auto* target = begin_event(id, token, now))
    lifecycle_.mark_stuck(*target);
}

void supervision_tree::on_exited(child_id id, fencing_token token,
                                 exit_kind kind, std::string_view reason,
                                 time_point now) {
  if (auto* target = begin_event(id, token, now))
    exits_.handle_exit(*target, kind, util::truncate_utf8(reason));
}

void supervision_tree::evict_child(child_id id, const char* reason,
                                   time_point now) {
  lifecycle_.set_time(now);
  if (const auto* target = table_.find_instance(id))
    exits_.evict(*target, reason);
}

void supervision_tree::advance(time_point now) {
  lifecycle_.set_time(now);
  exits_.process_relocations();
  lifecycle_.process_timers();
  do
    process_due_work();
  while (launcher_.retry_next());
}

void supervision_tree::process_due_work() {
  while (true) {
    if (auto* current = sequencer_.pop_due_sequence())
      process_sequence(*current);
    else if (auto* target = sequencer_.pop_due_child())
      process_child(*target);
    else
      return;
  }
}

void supervision_tree::process_child(child& target) {
  if (target.state == child_state::restarting) {
    if (target.sequence == nullptr)
      launcher_.launch_after_backoff(target);
  } else if (target.state == child_state::stopping && target.supervisor
             && &target != &table_.get_sentinel_root()) {
    const auto& state = *target.supervisor;
    if (state.alive_count == 0)
      exits_.handle_exit(target, state.outcome, std::string{target.reason});
    else if (state.alive_count == state.stuck_count)
      lifecycle_.mark_stuck(target);
  }
}

void supervision_tree::process_sequence(sequence& current) {
  auto previous_blocker = std::exchange(current.blocker, no_child);
  if (auto* member = sequencer_.find_next_stop(current))
    lifecycle_.stop(*member, stop_mode::graceful);
  else
    start_members(current, previous_blocker);
  if (current.blocker != previous_blocker && !current.is_cancelled())
    sequencer_.notify_waiting_members(current);
}

void supervision_tree::start_members(sequence& current,
                                     child_id previous_blocker) {
  auto& supervisor = table_[current.supervisor];
  while (auto* member = sequencer_.find_next_start(current)) {
    if (member->state == child_state::restarting)
      launcher_.launch_after_backoff(*member);
    // The sequence becomes due again when the member is running or inactive.
    if (!sequencer::is_blocked(*member))
      return;
    if (supervisor.supervisor->ties_siblings) {
      current.blocker = member->id;
      if (current.blocker != previous_blocker)
        sequencer_.on_blocked(current);
      return;
    }
    // Independent siblings do not wait for a pending member.
    member->sequence = nullptr;
  }
  if (sequencer_.complete(current))
    launcher_.complete_boot(supervisor);
}

child_id supervision_tree::restore_child(child_id parent, child_spec spec,
                                         uint64_t start_index, bool is_declared,
                                         persisted_state stored_state,
                                         std::string reason) {
  auto& supervisor =
    parent == no_child ? table_.get_sentinel_root() : table_[parent];
  return takeover_
    .restore_child(supervisor, std::move(spec), start_index, is_declared,
                   stored_state, reason)
    .id;
}

void supervision_tree::restore_name_count(child_id pool, uint64_t name_count) {
  auto& current_count = table_[pool].supervisor->generated_name_count;
  current_count = std::max(current_count, name_count);
}

size_t supervision_tree::get_depth(const child& target) const {
  size_t depth = 0;
  for (const auto* ancestor = &target; !ancestor->is_root();
       ancestor = &table_.get_parent(*ancestor))
    ++depth;
  return depth;
}

bool supervision_tree::restarts_with_supervisor(const child& target) const {
  bool is_unstarted = target.generation == generation{}
                      && target.stored_state == persisted_state::none;
  for (const auto* ancestor = &table_.get_parent(target);
       ancestor->parent != no_child; ancestor = &table_.get_parent(*ancestor)) {
    bool is_stop_final = (!table_.is_owned_by_node() && ancestor->is_root())
                         || ancestor->is_stored_inactive();
    if (ancestor->state == child_state::restarting
        || (ancestor->state == child_state::stopping && !is_stop_final)
        || (ancestor->state == child_state::starting && is_unstarted))
      return true;
  }
  return false;
}

} // namespace swactor::supervision
