#pragma once

#include "swactor/cluster_status.hpp"
#include "swactor/control.hpp"

namespace swactor {

class node_control;

namespace node_impl {
class node_access_control;
class node_context;
node_access_control& get_node_access(const node_control& node);
} // namespace node_impl

/// A copyable handle that does not own its node. The inherited members apply to
/// the whole cluster.
class node_control : public control {
public:
  const std::string& name() const noexcept;

  /// Waits until the node has the cluster's names from a leader.
  caf::error wait_until_joined(duration timeout = forever) const;

  /// Registers an actor of this node under `name`, until it exits. Of several
  /// concurrent claims one succeeds, and the others fail with `name_taken`,
  /// which names the owner.
  template <class Handle>
  caf::expected<name_info> register_name(std::string name,
                                         const Handle& actor) const {
    return claim_name(std::move(name), any_actor{actor});
  }

  caf::error unregister_name(std::string name) const;

  /// Like `lookup`, but sees all that the cluster had acknowledged before the
  /// call. It takes a round trip to a majority, and fails without one.
  template <class Handle = caf::actor>
  caf::expected<Handle> lookup_consistent(std::string_view name) const {
    if (auto failure = sync_names())
      return failure;
    return lookup<Handle>(name);
  }

  /// Sends an actor a `name_change` now, and another whenever the name's owner
  /// changes.
  template <class Handle>
  caf::error watch(std::string name, const Handle& watcher) const {
    return send_command(
      actor_,
      caf::make_message(watch_atom_v, std::move(name),
                        caf::actor_cast<caf::strong_actor_ptr>(watcher)));
  }

  /// Returns the nodes and voters, as well as the trees.
  caf::expected<swactor::cluster_status> cluster_status() const;

  /// Returns this node's health, without contacting another node.
  node_health health() const;

  /// Says for each node why it does or does not fit a child.
  caf::expected<explanation> explain(std::string name) const;

  /// Moves the cluster's children off `node`, and returns once they have exited
  /// there. The node accepts no children until `undrain`, even after a restart.
  caf::error drain(std::string node) const;

  caf::error undrain(std::string node) const;

  /// Drops a node that is down and is not a voter from the cluster's status.
  caf::error forget(std::string node) const;

  /// Updates the cluster's trees with the names in `roots` to match `roots`,
  /// and returns the changes. If any spec is invalid, nothing changes.
  caf::expected<std::vector<tree_change>>
  apply(const std::vector<supervisor_spec>& roots) const;

  /// Like `apply`, but changes nothing.
  caf::expected<std::vector<tree_change>>
  plan(const std::vector<supervisor_spec>& roots) const;

  /// Replaces this node's labels and resources. Running children stay, so it
  /// fails if they reserve more of a resource than `resources` has.
  caf::error advertise(label_map labels, resource_map resources) const;

  /// Returns the retained events whose serial exceeds `after`. If there is
  /// none, it waits up to `wait` for one.
  caf::expected<std::vector<recorded_event>> history(uint64_t after = 0,
                                                     duration wait = {}) const;

protected:
  explicit node_control(std::shared_ptr<node_impl::node_context> context);

  std::shared_ptr<node_impl::node_context> context_;

private:
  friend node_impl::node_access_control&
  node_impl::get_node_access(const node_control&);

  caf::expected<name_info> claim_name(std::string name, any_actor actor) const;

  caf::error sync_names() const;
};

} // namespace swactor
