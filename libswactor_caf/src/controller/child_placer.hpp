#pragma once

#include "controller/assignment_table.hpp"
#include "controller/context.hpp"
#include "controller/node_table.hpp"
#include "placement/scheduler.hpp"
#include "supervision/supervision_tree.hpp"

namespace swactor::controller {

/// Places children on nodes. It feeds the nodes and the children's requirements
/// to `placement::scheduler`, and retries pending children when capacity frees.
class child_placer {
public:
  child_placer(const context& shared, node_table& nodes,
               assignment_table& assignments,
               supervision::supervision_tree& trees)
    : context_(shared),
      nodes_(nodes),
      assignments_(assignments),
      trees_(trees),
      scheduler_(shared.config.self.name, shared.config.rank) {}

  /// Selects a node for the next instance of `child`, and moves the child's
  /// reservation to that node. A selected node is a `node_entry`.
  placement::selection place_child(const supervision::child& child);

  /// Reserves the resources of an instance that already runs on `node`.
  /// @param child Null for a superseded instance.
  placement::reservation reserve_running(node_entry& node,
                                         const supervision::child* child,
                                         const resource_map& resources);

  void release_reservation(placement::reservation& reservation);

  /// Recomputes whether `node` accepts children. Call it after each change to
  /// the node's reachability, lease, advertisement or drain.
  void update_availability(node_entry& node, bool is_draining);

  /// Erases the expired nodes that no child refers to.
  void erase_expired_nodes();

  /// Executes the `explain` command.
  protocol::result_of<protocol::explain_request>
  explain_placement(const std::string& name);

private:
  /// Returns the scheduler, with a current list of nodes.
  placement::scheduler& get_scheduler();

  /// Returns the group that `spread` and `max_per_node` count: the replica set,
  /// the pool, or else the child alone.
  std::string_view get_group(const supervision::child& child) const;

  const placement::requirements_ptr&
  get_requirements(const supervision::child& child);

  const context& context_;
  node_table& nodes_;
  assignment_table& assignments_;
  supervision::supervision_tree& trees_;
  placement::scheduler scheduler_;
  bool is_node_list_stale_ = true;
};

} // namespace swactor::controller
