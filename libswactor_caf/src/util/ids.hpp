#pragma once

#include "swactor/ids.hpp"

namespace swactor::util {

/// A random number that distinguishes the processes that have run under one
/// node name.
enum class incarnation : uint64_t {};

template <class Id>
constexpr Id get_successor(Id id) noexcept {
  return Id{std::to_underlying(id) + 1};
}

} // namespace swactor::util
