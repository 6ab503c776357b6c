#pragma once

// All ports of an actor system reach the same actors, so TLS is configured for
// the actor system, and not for one node.

#include "swactor/node_config.hpp"

#include <caf/error.hpp>
#include <caf/fwd.hpp>

namespace swactor::node_impl {

/// Checks the files, and makes the library's connections use them.
caf::error enable_tls(caf::actor_system_config& config, const tls_config& tls);

/// Returns an error unless the actor system's config went through `init`.
caf::error check_middleman(caf::actor_system& system);

/// @throws error_exception if the node's TLS is not its actor system's, or if a
/// plain port bypasses it.
void check_tls_setup(caf::actor_system& system, const node_config& config);

/// Explains that the plain CAF `port` bypasses TLS, and names the remedies.
std::string format_plain_port_error(uint16_t port);

} // namespace swactor::node_impl
