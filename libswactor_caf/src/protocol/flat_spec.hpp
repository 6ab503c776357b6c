#pragma once

#include "swactor/spec.hpp"

namespace swactor::protocol {

/// One child or supervisor as plain data, without its children.
struct flat_spec {
  std::string name;
  /// The number of ancestors in the same list.
  uint32_t depth = 0;
  child_options options;
  std::optional<supervisor_options> supervisor;
  std::optional<child_options> pool;

  SWACTOR_FIELDS(name, depth, options, supervisor, pool)
};

/// @throws error_exception if the spec contains code, which cannot be
/// serialized.
flat_spec flatten_one(const child_spec& spec);

/// Lists a spec and its descendants, each supervisor before its children.
/// @throws error_exception as `flatten_one` does.
std::vector<flat_spec> flatten(const child_spec& spec);

/// Lists several trees, one after the other.
std::vector<flat_spec> flatten_all(const std::vector<supervisor_spec>& roots);

child_spec unflatten_one(const flat_spec& flat);

/// @throws error_exception unless `list` is one tree within the depth limit.
child_spec unflatten(const std::vector<flat_spec>& list);

/// @throws error_exception unless `list` is a forest within the depth limit.
std::vector<child_spec> unflatten_all(const std::vector<flat_spec>& list);

} // namespace swactor::protocol
