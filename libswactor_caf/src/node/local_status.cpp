#include "node/local_status.hpp"

#include "runtime/name_table.hpp"

#include <format>
#include <set>

namespace swactor::node_impl {

cluster_status make_local_status(const node_context& node,
                                 const worker::registry_replica& replica,
                                 std::string problem) {
  auto view = node.health.get_view();
  if (view.leader.empty())
    problem = std::format("there is no leader: {}", view.no_leader_reason);
  else if (problem.empty())
    problem =
      "the leader is taking over, and waits for earlier leases to expire";
  cluster_status result{
    view.leader, std::move(problem), {}, view.voters, {replica.get_trees()}};
  std::set<std::string> linked_names;
  for (const auto& member : node.peers.get_members()) {
    linked_names.insert(member.name);
    result.nodes.push_back({member.name, member.address, node_state::up});
  }
  for (const auto& voter : view.voters)
    if (!linked_names.contains(voter.name) && !voter.name.empty())
      result.nodes.push_back(
        {voter.name, voter.address, node_state::down, "is unreachable"});
  // The last leader's entries may be stale, which this node's links reveal.
  for (auto& child : result.trees.children) {
    if (child.state != child_state::running || child.is_supervisor())
      continue;
    auto found =
      detail::find_typed_instance<caf::actor>(node.env->names, child.name);
    if (!linked_names.contains(child.node)
        || (!found && found.error() == errc::unavailable)) {
      child.state = child_state::pending;
      child.reason = std::format(
        "it was last seen on {}, and no leader has reported its current node",
        quote(child.node));
      child.node.clear();
      child.token = {};
      child.uptime = {};
    }
  }
  return result;
}

} // namespace swactor::node_impl
