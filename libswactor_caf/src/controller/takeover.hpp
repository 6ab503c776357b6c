#pragma once

#include "controller/assignment_table.hpp"
#include "controller/child_reconciler.hpp"
#include "controller/node_table.hpp"
#include "supervision/supervision_tree.hpp"

namespace swactor::controller {

/// The first phase of an epoch. A new leader collects a report from each lease
/// holder, or waits for the lease to end, and then adopts the running
/// instances. Until then it starts no child and decides no claim.
class takeover {
public:
  takeover(const context& shared, node_table& nodes,
           assignment_table& assignments, child_reconciler& reconciler,
           supervision::supervision_tree& trees)
    : context_(shared),
      nodes_(nodes),
      assignments_(assignments),
      reconciler_(reconciler),
      trees_(trees) {}

  /// Tells whether no node is awaited. The timeout for nodes without a lease
  /// counts from the first call, because reading a large store is slow.
  bool poll_completion();

  std::vector<std::string> get_awaited_nodes(time_point now) const;

  static void defer_report(node_entry& node, protocol::host_report&& report) {
    node.takeover.deferred_reports_.push_back(std::move(report));
  }

  static std::vector<protocol::host_report>
  take_deferred_reports(node_entry& node) {
    return std::exchange(node.takeover.deferred_reports_, {});
  }

  /// Restores a child's status and restart counts from a registry's copy.
  void restore_last_known(const protocol::last_known_child& last_known);

  /// Adopts each child's latest instance in the deferred inventories, and
  /// reports the other children as lost.
  void adopt_instances();

private:
  /// Tells whether an earlier leader has handled the exit of that instance.
  bool is_exit_handled(const supervision::child& child,
                       fencing_token token) const;

  const context& context_;
  node_table& nodes_;
  assignment_table& assignments_;
  child_reconciler& reconciler_;
  supervision::supervision_tree& trees_;
  /// The end of the wait for reachable nodes that have no lease.
  time_point join_deadline_ = never;
};

} // namespace swactor::controller
