#include "supervision/status_builder.hpp"

#include "supervision/sequencer.hpp"
#include "util/strings.hpp"

#include <format>

namespace swactor::supervision {

namespace {

/// Returns the pending child that delays the start of `target`, or `no_child`.
child_id find_blocker(const child& target) {
  if (target.state == child_state::restarting && target.sequence != nullptr)
    return target.sequence->blocker;
  if (target.state == child_state::starting && sequencer::is_blocked(target))
    return target.supervisor->boot_sequence->blocker;
  return no_child;
}

void append_descendant_statuses(const child_table& table,
                                const child& supervisor, time_point now,
                                tree_status& result) {
  table.for_each_child(supervisor, [&](const child& member) {
    result.children.push_back(build_child_status(table, member, now));
    if (member.supervisor)
      append_descendant_statuses(table, member, now, result);
  });
}

} // namespace

child_status build_child_status(const child_table& table, const child& target,
                                time_point now) {
  child_status result;
  result.name = target.get_name();
  result.supervisor = table.get_parent(target).get_name();
  result.type = target.supervisor ? "supervisor" : target.spec.options().type;
  result.state = target.state;
  result.generation = target.generation;
  result.restarts = target.restart_count;
  result.added = !target.is_declared;
  result.last_exit = target.reason;
  if (target.is_alive()) {
    result.node = target.node != nullptr ? *target.node : "";
    result.token = target.token;
    result.uptime = target.get_uptime(now);
  }
  if (!target.is_alive() || target.is_stuck)
    result.reason = target.reason;
  bool is_waiting = target.state == child_state::restarting;
  if (target.state == child_state::pending) {
    result.reason = table.get_pending_queue().get_reason(target.id);
  } else if (auto blocker = find_blocker(target); blocker != no_child) {
    result.state = child_state::pending;
    result.reason =
      std::format("waits for {}", quote(table[blocker].get_name()));
  } else if (target.is_root()
             && (target.is_stuck
                 || (is_waiting && target.backoff_deadline > now))) {
    result.state = child_state::failed;
  } else if (is_waiting && target.generation == generation{}) {
    result.state = child_state::starting;
  }
  return result;
}

tree_status build_tree_status(const child_table& table, time_point now) {
  tree_status result;
  result.children.reserve(table.get_child_count());
  append_descendant_statuses(table, table.get_sentinel_root(), now, result);
  return result;
}

} // namespace swactor::supervision
