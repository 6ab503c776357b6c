#pragma once

#include "swactor/cluster_status.hpp"

namespace swactor::cli {

std::string format_nodes(const cluster_status& status);

std::string format_trees(const cluster_status& status);

std::string format_voters(const cluster_status& status);

} // namespace swactor::cli
