#pragma once

#include "swactor/detail/fields.hpp"

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace swactor {

using label_map = std::map<std::string, std::string, std::less<>>;

/// Counts of resources, by name.
using resource_map = std::map<std::string, int64_t, std::less<>>;

/// What a node advertises about itself.
struct capabilities {
  label_map labels;
  resource_map resources;
  std::vector<std::string> child_types;
  std::vector<std::string> strategies;

  SWACTOR_FIELDS(labels, resources, child_types, strategies)
};

} // namespace swactor
