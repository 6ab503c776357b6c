#pragma once

#include "swactor/node_config.hpp"

namespace swactor::config {

/// Writes `config` as a config file, including all defaults. Reading the
/// result and writing it again gives the same text.
std::string to_toml(const node_config& config);

} // namespace swactor::config
