#pragma once

#include <cstdint>
#include <utility>

namespace swactor {

// Distinct types for numbers that must not be confused. Zero means "none".

/// Identifies one start of a child, and exceeds all earlier tokens of its name.
enum class fencing_token : uint64_t {};

/// Counts the starts of one child.
enum class generation : uint32_t {};

/// Returns the value of a `fencing_token` or a `generation`.
template <class Id>
constexpr auto number(Id id) noexcept {
  return std::to_underlying(id);
}

} // namespace swactor
