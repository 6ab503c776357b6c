#pragma once

#include "swactor/node_config.hpp"

#include <caf/fwd.hpp>

namespace swactor::node_impl {

/// Rewrites the log of the voter in `config`, so that it is the only voter of a
/// recovered cluster.
/// @param skipped_voters Addresses that are not probed for a leader.
/// @returns The text for the operator.
/// @throws error_exception if a voter in the config or in the log may have a
/// leader, or the log is unusable.
std::string recover_cluster(caf::actor_system& system,
                            const node_config& config,
                            const std::vector<address>& skipped_voters = {});

} // namespace swactor::node_impl
