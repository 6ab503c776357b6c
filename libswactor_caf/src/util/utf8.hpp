#pragma once

#include <string>
#include <string_view>

namespace swactor::util {

/// Returns the size in bytes of the first character of `text`, or 0 if `text`
/// does not start with a well-formed UTF-8 sequence (RFC 3629).
size_t get_utf8_sequence_size(std::string_view text) noexcept;

bool is_valid_utf8(std::string_view text) noexcept;

/// Replaces each byte outside a well-formed sequence by `\xNN`.
std::string escape_invalid_utf8(std::string_view text);

} // namespace swactor::util
