#pragma once

#include "controller/node_entry.hpp"
#include "controller/token_allocator.hpp"
#include "supervision/supervision_tree.hpp"
#include "util/error.hpp"
#include "util/name_map.hpp"

#include <expected>

namespace swactor::controller {

/// Holds the names that belong to nodes rather than to cluster trees: claims,
/// and the children of node-scoped trees. These names are not stored; each
/// registry reports them at the start of a session.
class name_service {
public:
  struct owned_name : protocol::name_entry {
    node_entry* owner = nullptr;
  };

  name_service(token_allocator& tokens, supervision::supervision_tree& trees)
    : tokens_(tokens), trees_(trees) {}

  const util::name_map<owned_name>& get_names() const noexcept {
    return names_;
  }

  /// Expects a new snapshot from the registry of `node`. If `incarnation` is
  /// not `node.member`'s, the previous incarnation's names are erased at once.
  void on_session_opened(node_entry& node, util::incarnation incarnation);

  void on_names_update(node_entry& node, protocol::names_update& update);

  void on_unregister(const protocol::unregister_name& message);

  std::expected<child_status, util::error>
  claim_name(node_entry& node, const std::string& name,
             protocol::actor_endpoint endpoint);

  std::expected<void, util::error> release_name(const std::string& name);

  /// @throws error_exception if a node owns a name in the subtree of `spec`.
  void check_unclaimed(const child_spec& spec) const;

  /// Does nothing if no node owns `name`.
  void erase_name(std::string_view name);

  void erase_node_names(node_entry& owner);

  void mark_changed(std::string name) {
    changed_names_.push_back(std::move(name));
  }

  bool has_changed_names() const noexcept {
    return !changed_names_.empty();
  }

  /// Returns the names that have changed since the last call, sorted.
  std::vector<std::string> take_changed_names();

private:
  void insert_name(node_entry& owner, protocol::name_entry&& entry);

  token_allocator& tokens_;
  const supervision::supervision_tree& trees_;
  util::name_map<owned_name> names_;
  std::vector<std::string> changed_names_;
};

} // namespace swactor::controller
