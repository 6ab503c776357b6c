#pragma once

#include "security/access_policy.hpp"

#include <caf/fwd.hpp>

namespace swactor::net {

/// Returns the policy that all ports of `system` share. They reach the same
/// actors, so a node's settings and revoked keys apply to `publish` too.
std::shared_ptr<security::access_policy>
get_access_policy(caf::actor_system& system);

} // namespace swactor::net
