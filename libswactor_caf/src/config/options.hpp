#pragma once

#include "config/section.hpp"
#include "swactor/spec.hpp"

namespace swactor::config {

/// Reads the options of a `[[supervisor]]`.
supervisor_options read_supervisor_options(section& table,
                                           const strategies& known_strategies);

/// Reads all keys of a child or of a pool's model, except `name`. Keys that its
/// `intensity` and `backoff` omit are inherited from `parent`.
child_options read_child_options(section& table,
                                 const supervisor_options& parent);

} // namespace swactor::config
