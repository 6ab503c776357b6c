#pragma once

#include "node/node_context.hpp"
#include "worker/registry_replica.hpp"

namespace swactor::node_impl {

/// Returns the cluster's status from this node's replica, for use when no
/// leader responds.
/// @param problem The error of the status request, if one was sent.
cluster_status make_local_status(const node_context& node,
                                 const worker::registry_replica& replica,
                                 std::string problem = {});

} // namespace swactor::node_impl
