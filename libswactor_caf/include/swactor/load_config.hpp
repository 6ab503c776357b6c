#pragma once

#include "swactor/factories.hpp"
#include "swactor/node_config.hpp"

namespace swactor {

/// Reads a node's config file. An error lists all invalid settings, one
/// line each, with file, line and key. Every strategy and child type that the
/// file names must be in `known`.
caf::expected<node_config> load_config(const std::filesystem::path& file,
                                       const factories& known,
                                       const config_overrides& changes = {});

/// Reads a file that names only built-in strategies. Its child types are left
/// to the nodes, of which each may know only some.
caf::expected<node_config> load_config(const std::filesystem::path& file);

} // namespace swactor
