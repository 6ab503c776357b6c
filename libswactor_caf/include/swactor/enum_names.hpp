#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace swactor {

namespace detail {

/// Makes the result of an `enum_names` overload.
template <class... Names>
constexpr auto make_enum_names(Names... names) {
  return std::array<std::string_view, sizeof...(Names)>{names...};
}

} // namespace detail

/// An enum that counts from zero and has an `enum_names` overload beside it.
template <class Enum>
concept named_enum = requires(Enum value) { enum_names(value); };

/// Returns the name of an enumerator, as config files and `swactorctl` spell
/// it.
template <named_enum Enum>
constexpr std::string_view name_of(Enum value) {
  return enum_names(value).at(static_cast<size_t>(value));
}

} // namespace swactor
