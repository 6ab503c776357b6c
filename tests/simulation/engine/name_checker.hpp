#pragma once

#include "coordination/ids.hpp"
#include "simulation/engine/registry_actor.hpp"

#include <deque>
#include <set>

namespace swactor::sim {

struct violation;

/// Checks the invariants of names against the responses to claims. Members
/// throw `violation`.
class name_checker {
public:
  struct granted_claim {
    node_process* holder;
    std::string name;
    uint64_t actor_id;
    fencing_token token;
    /// The holder's lease at the time of the request.
    coordination::lease_id lease;
    /// Whether the claim was released, or its holder was notified of its loss.
    bool is_released = false;

    /// Tells whether the holder assumes that it still has the name.
    bool is_held() const;

    /// Tells whether the holder's lease forbids a leader to reassign the name.
    bool is_protected_by_lease() const;
  };

  explicit name_checker(simulated_cluster& cluster) : cluster_(cluster) {}

  /// Returns the callback for the response, which may be empty.
  worker::registry_replica::callback
  on_request(node_process& requester, const protocol::leader_command& command);

  void release_claim(granted_claim& claim);

  /// Publishes or unpublishes the name of a child in a node-scoped tree.
  void toggle_node_scoped_name(node_process& process);

  void on_name_changed(node_process& process, const std::string& name,
                       const protocol::name_entry* entry);

  /// Returns a condition that must hold after recovery and does not hold yet.
  std::optional<violation> find_violation(const tree_status& status);

  std::deque<granted_claim> granted_claims;

private:
  worker::registry_replica::callback make_lookup_check(node_process& requester);
  void on_granted(granted_claim claim);

  simulated_cluster& cluster_;
  std::set<std::string> claimed_names_;
};

} // namespace swactor::sim
