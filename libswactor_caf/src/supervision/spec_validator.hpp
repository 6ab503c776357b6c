#pragma once

#include "swactor/spec.hpp"

namespace swactor::supervision {

inline constexpr size_t max_name_size = 255;

/// The maximum number of ancestors of a child.
inline constexpr size_t max_depth = 1000;

/// One invalid setting of a spec.
struct spec_error {
  /// The child or supervisor that has the setting.
  std::string name;
  /// The setting as a config file spells it, such as `backoff.base`.
  std::string key;
  std::string message;
  /// The pre-order index of the spec, since names may repeat. The validated
  /// spec has index zero.
  size_t position = 0;
  /// Whether `key` is one of `supervisor_options` and not of `child_options`.
  bool is_supervisor_key = false;
};

/// What a spec is checked against.
struct validation_context {
  const swactor::strategies& strategies;
  /// Throws if an actor or a task cannot be created from a spec. The error has
  /// the key `args` for an `errc::invalid_argument`, and otherwise `type`.
  std::function<void(const child_spec&)> check_factory{};
  /// Whether a strategy that is not among `strategies` passes unchecked.
  bool allows_unknown_strategies = false;
  /// False for a tree that runs in one process.
  bool allows_placement = true;
};

/// Returns why `name` is invalid for a child or a node, or "" if it is valid.
std::string get_name_error(std::string_view name);

/// Returns all errors of `spec` and its descendants. `parent` is the supervisor
/// of `spec`, if any, and `depth` the number of its ancestors.
std::vector<spec_error>
find_spec_errors(const child_spec& spec, const validation_context& context,
                 const supervisor_spec* parent = nullptr, size_t depth = 0);

/// Like `find_spec_errors`, but throws an `error_exception` that lists them.
void validate_spec(const child_spec& spec, const validation_context& context,
                   const supervisor_spec* parent = nullptr, size_t depth = 0);

} // namespace swactor::supervision
