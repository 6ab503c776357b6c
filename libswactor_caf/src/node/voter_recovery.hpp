#pragma once

#include "swactor/node_config.hpp"
#include "util/error.hpp"

#include <functional>

namespace swactor::node_impl {

/// Returns the directory that holds the node's voter log.
std::filesystem::path get_data_directory(const node_config& config);

/// Receives the last voters in the log. Throws `error_exception` to prevent the
/// recovery.
using recovery_check = std::function<void(const std::vector<address>& voters)>;

/// Rewrites the log of a stopped voter, so that it is the only voter of a new
/// cluster with the same store. The previous log is kept as a backup, and a
/// repeated call changes nothing.
/// @returns The text for the operator.
/// @throws error_exception if `check_voters` throws, or the log is unusable.
std::string recover_voter_log(const node_config& config,
                              const recovery_check& check_voters);

} // namespace swactor::node_impl
