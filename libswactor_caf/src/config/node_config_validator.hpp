#pragma once

#include "swactor/node_config.hpp"

namespace swactor::config {

/// An error in a node's own settings.
struct config_error {
  /// The key in a config file, such as `cluster.voters`.
  std::string key;
  std::string message;
};

/// Returns all errors in `config`, except those within a tree.
std::vector<config_error> find_config_errors(const node_config& config);

} // namespace swactor::config
