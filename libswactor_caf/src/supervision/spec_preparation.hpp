#pragma once

#include "supervision/spec_validator.hpp"
#include "supervision/supervision_tree.hpp"

namespace swactor::supervision {

/// Appends `suffix` to the name of a child, and of all its descendants.
child_spec append_name_suffix(const child_spec& spec, std::string_view suffix);

/// Validates and completes a spec for `supervision_tree::add_child`. In a pool,
/// a spec without a name gets a generated one, and a spec without code becomes
/// a copy of the model, in which the spec's `args` override the model's.
/// @throws error_exception if there is no such supervisor, or the spec is
/// invalid.
child_spec prepare_added_spec(supervision_tree& trees,
                              std::string_view supervisor, child_spec spec,
                              const validation_context& context,
                              std::string_view suffix = {});

} // namespace swactor::supervision
