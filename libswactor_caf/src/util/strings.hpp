#pragma once

#include "swactor/text.hpp"

#include <array>
#include <charconv>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace swactor::util {

/// The maximum size of an exit reason, in bytes.
inline constexpr size_t max_reason_size = 1024;

/// Concatenates strings with a separator between them.
template <class Strings>
std::string join(const Strings& strings, std::string_view separator = ", ") {
  std::string result;
  std::string_view prefix;
  for (const auto& string : strings) {
    result.append(prefix).append(string);
    prefix = separator;
  }
  return result;
}

/// Parses `text`, all of which must be the number.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  // For a long double, libstdc++ calls `strlen` on a possible NaN, and so needs
  // a terminator.
  std::string terminated;
  if constexpr (std::floating_point<Number>)
    text = terminated = text;
  Number value{};
  const auto* end = text.data() + text.size();
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it has `end`.
  auto [last, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc{} || last != end)
    return std::nullopt;
  return value;
}

std::string_view trim(std::string_view text);

std::string to_lower(std::string_view text);

/// Truncates `text` to at most `size` bytes, at a UTF-8 character boundary.
std::string_view truncate_utf8(std::string_view text,
                               size_t size = max_reason_size);

/// Converts to lower case and removes `_`, `-` and spaces, so that
/// `One-For-All` and `one_for_all` compare equal.
std::string normalize_keyword(std::string_view word);

/// Returns "; did you mean 'x'?" if an element of `valid` is similar to `word`,
/// and otherwise lists `valid`.
std::string format_suggestion(std::string_view word,
                              const std::vector<std::string_view>& valid);

} // namespace swactor::util
