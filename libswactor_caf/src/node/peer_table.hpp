#pragma once

#include "caf_compat/core.hpp"
#include "coordination/coordinator.hpp"

#include <map>
#include <mutex>

namespace swactor::node_impl {

/// A node with a CAF connection, and the actors on it that other nodes address.
struct linked_peer {
  coordination::member member;
  caf_compat::handle link;
  caf_compat::handle registry;
};

/// The linked nodes by name, including this node. It is thread-safe.
class peer_table {
public:
  /// Has no effect after `close`.
  void insert(const linked_peer& peer);

  void erase(const std::string& name);

  /// Removes all peers permanently.
  void close();

  std::optional<linked_peer> find(const std::string& name) const;

  std::vector<coordination::member> get_members() const;

  /// Returns whether `actor` runs on the linked node `name`.
  bool has_actor(const std::string& name,
                 const caf_compat::handle& actor) const;

private:
  mutable std::mutex mutex_;
  std::map<std::string, linked_peer> peers_;
  bool is_closed_ = false;
};

} // namespace swactor::node_impl
