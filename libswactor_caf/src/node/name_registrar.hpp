#pragma once

#include "node/command_router.hpp"

#include <unordered_map>

namespace swactor::node_impl {

/// Registers names for local actors, and releases each name when its actor
/// exits. Runs inside the registry actor.
class name_registrar {
public:
  name_registrar(node_actor& owner, worker::registry_replica& replica,
                 command_router& router)
    : owner_(owner), replica_(replica), router_(router) {}

  /// Responds to the current request of the registry actor.
  void register_name(const std::string& name, const any_actor& claimant);

  /// Removes the claimants from CAF's registry, which would otherwise keep them
  /// alive and block the destructor of the actor system.
  void release_registered_actors();

private:
  /// Returns the entry of `name`, unless `actor` itself has claimed the name.
  const protocol::name_entry* find_conflict(const std::string& name,
                                            const handle& actor) const;

  void send_claim(const std::string& name, const any_actor& claimant,
                  runtime::responder respond);

  node_actor& owner_;
  worker::registry_replica& replica_;
  command_router& router_;
  std::unordered_map<caf::actor_id, handle> registered_actors_;
};

} // namespace swactor::node_impl
