#pragma once

#include "controller/store.hpp"

namespace swactor::controller::store {

/// Updates `stored` for a start of a single-node cluster, and returns the
/// writes that do the same to the store.
///
/// If `file_trees` has changed since the last start, it overrides the effects
/// of `apply` and `remove`. An added child stays if its supervisor does. A
/// stopped child stays stopped, and a finished or failed child keeps that state
/// unless its spec has changed.
change_list
reconcile_with_file(contents& stored,
                    const std::vector<protocol::tree_definition>& file_trees);

} // namespace swactor::controller::store
