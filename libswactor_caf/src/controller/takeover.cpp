#include "controller/takeover.hpp"

#include "util/codec.hpp"
#include "util/ids.hpp"

#include <algorithm>
#include <deque>

namespace swactor::controller {

bool takeover::poll_completion() {
  join_deadline_ =
    std::min(join_deadline_, context_.now + context_.config.timers.lease / 3);
  return get_awaited_nodes(context_.now).empty();
}

std::vector<std::string> takeover::get_awaited_nodes(time_point now) const {
  // A node without a lease runs no exclusive child, but may run eager ones and
  // may be the best node for others. That justifies a short wait, or an
  // unlimited one for the only node: children that are pending together lose
  // their start order.
  bool awaits_joins = now < join_deadline_ || context_.is_single_node();
  std::vector<std::string> names;
  for (const auto& node : nodes_.get_entries())
    if ((!node.advertisement || !node.names.has_snapshot())
        && (node.lease || (node.is_reachable && awaits_joins)))
      names.push_back(node.name);
  return names;
}

void takeover::restore_last_known(
  const protocol::last_known_child& last_known) {
  const auto& status = last_known.entry.status;
  const auto* child = trees_.find_child(status.name);
  // A different `start_index` belongs to an earlier child of that name.
  if (child == nullptr || child->start_index != last_known.entry.start_index)
    return;
  auto& assignment = assignments_[child->id];
  auto state =
    util::decode<supervision::restart_state>(last_known.entry.restart_state);
  // The exits up to `handled_token` must not be counted a second time.
  if (state.handled_token != fencing_token{})
    assignment.min_unhandled_exit_token =
      std::max(assignment.min_unhandled_exit_token,
               util::get_successor(state.handled_token));
  const auto* node = nodes_.find_entry(status.node);
  bool is_placed =
    node != nullptr && status.token >= assignment.min_adoptable_token;
  trees_.restore_last_status(child->id, is_placed ? &node->name : nullptr,
                             status, state, last_known.age, context_.now);
}

bool takeover::is_exit_handled(const supervision::child& child,
                               fencing_token token) const {
  for (const auto* ancestor = &child; ancestor->parent != supervision::no_child;
       ancestor = &trees_.get_child(ancestor->parent))
    if (is_terminal(ancestor->stored_state))
      return true;
  return token < assignments_[child.id].min_unhandled_exit_token;
}

void takeover::adopt_instances() {
  struct candidate {
    node_entry* node;
    const protocol::instance_report* instance;
  };
  std::map<supervision::child_id, candidate> latest;
  std::deque<protocol::instance_report> exited_instances;
  auto add_candidate = [&](node_entry& node,
                           const protocol::instance_report& instance,
                           bool is_alive) {
    const auto* child = trees_.find_child(instance.name);
    if (child == nullptr || child->supervisor
        || instance.token < assignments_[child->id].min_adoptable_token
        || (!is_alive && is_exit_handled(*child, instance.token)))
      return;
    auto& best = latest.try_emplace(child->id, &node, &instance).first->second;
    if (best.instance->token < instance.token)
      best = {&node, &instance};
  };
  for (auto& node : nodes_.get_entries()) {
    auto& reports = node.takeover.deferred_reports_;
    auto* inventory =
      reports.empty() ? nullptr : get_if<protocol::inventory>(&reports.front());
    if (inventory == nullptr)
      continue;
    for (auto& instance : inventory->instances) {
      if (instance.state != child_state::starting)
        instance.history.uptime +=
          context_.now - node.host.first_inventory_time;
      add_candidate(node, instance, true);
    }
    // An instance whose exit no leader has handled is adopted as running. The
    // replay of the inventory then delivers the exit.
    for (const auto& exit : inventory->exits) {
      exited_instances.push_back({.name = exit.name,
                                  .token = exit.token,
                                  .generation = exit.generation,
                                  .state = child_state::running,
                                  .history = exit.history});
      add_candidate(node, exited_instances.back(), false);
    }
  }
  for (const auto& [id, best] : latest)
    reconciler_.adopt_instance(*best.node, id, *best.instance);
  for (supervision::child_id id = 0; id < assignments_.get_slot_count(); ++id) {
    if (latest.contains(id))
      continue;
    const auto& child = trees_.get_child(id);
    reconciler_.fence_previous_instances(child);
    if (child.node != nullptr && !is_terminal(child.stored_state))
      reconciler_.report_event(event_kind::failed, child,
                               "it was not found after a change of leader");
  }
}

} // namespace swactor::controller
