#pragma once

// The library's interface to CAF's middleman, on every supported version. It
// uses the BASP broker directly, since the middleman actor blocks while any
// thread in the process connects to a host that does not respond.

#include "caf_compat/core.hpp"

#include <caf/node_id.hpp>

namespace swactor::caf_compat {

/// A request, and the actor to send it to.
struct addressed_request {
  handle receiver;
  caf::message content;
};

/// Returns the broker that carries all of an actor system's connections.
handle get_broker(caf::actor_system& system);

/// Runs `action` on the thread that does all of CAF's I/O.
void post_to_multiplexer(caf::actor_system& system,
                         std::function<void()> action);

/// Loads the middleman. It then decodes messages on its own thread, so that
/// heartbeats do not wait for a scheduler that is busy with slow handlers.
void load_middleman(caf::actor_system_config& config);

/// Lets other nodes spawn `name`. `factory` must not throw.
void allow_remote_spawn(caf::actor_system_config& config, std::string name,
                        handle (*factory)(const handle& argument));

/// Returns the request for a remote spawn, which is answered with a `handle`.
addressed_request make_remote_spawn_request(caf::actor_system& system,
                                            const caf::node_id& node,
                                            std::string name, handle argument);

/// Makes a handle from an actor's id, without adding an indirect route.
/// The actor's own node must have called `expose_actor`.
handle make_handle(caf::actor_system& system, const caf::node_id& node,
                   caf::actor_id id);

/// Frees what CAF keeps for each node that it once had a route to: a helper
/// actor, and the entries for it. Call it only on the broker's thread.
void forget_disconnected_nodes(caf::io::abstract_broker& basp_broker);

/// Lets other nodes reach a local actor by its id, until it exits.
caf::actor_id expose_actor(const handle& actor);

/// Undoes `expose_actor`, and releases the reference that CAF holds.
void unexpose_actor(caf::actor_system& system, caf::actor_id id);

} // namespace swactor::caf_compat
