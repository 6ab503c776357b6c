#pragma once

#include "config/reader.hpp"
#include "config/section.hpp"

namespace swactor::config {

/// Joins the `[[supervisor]]` tables of `file` into trees, checks those against
/// `rules`, and adds them to `config`.
void read_trees(section& file, const supervision::validation_context& rules,
                node_config& config);

} // namespace swactor::config
