#pragma once

#include "swactor/enum_names.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <algorithm>

namespace swactor::util {

/// Parses the name of an enumerator, ignoring case, `_` and `-`.
/// @throws error_exception that suggests the most similar name.
template <named_enum Enum>
Enum parse_enum(std::string_view text) {
  auto valid = enum_names(Enum{});
  auto found =
    std::ranges::find(valid, normalize_keyword(text), normalize_keyword);
  if (found == valid.end())
    throw error_exception{errc::invalid_argument, "unknown value {}{}",
                          quote(text),
                          format_suggestion(text, {std::from_range, valid})};
  return static_cast<Enum>(found - valid.begin());
}

} // namespace swactor::util
