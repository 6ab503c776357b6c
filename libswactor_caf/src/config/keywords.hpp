#pragma once

#include "swactor/enum_names.hpp"

#include <cstdint>

namespace swactor::config {

/// Whether a tree exists once in the cluster, or on this node alone.
enum class scope : uint8_t { cluster, node };

constexpr auto enum_names(scope) {
  return detail::make_enum_names("cluster", "node");
}

/// The type of a child that nests the `[[supervisor]]` of its name.
inline constexpr std::string_view supervisor_type = "supervisor";

} // namespace swactor::config
