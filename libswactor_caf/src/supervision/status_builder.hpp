#pragma once

#include "supervision/child_table.hpp"
#include "swactor/status.hpp"

namespace swactor::supervision {

/// Derives the status that users see from the internal state of `target`.
child_status build_child_status(const child_table& table, const child& target,
                                time_point now);

/// Lists all children in pre-order.
tree_status build_tree_status(const child_table& table, time_point now);

} // namespace swactor::supervision
