#pragma once

#include <string>
#include <string_view>

namespace swactor {

/// Escapes control characters and invalid UTF-8, so that the result is one line
/// that is safe to print.
std::string printable(std::string_view text);

/// Returns `printable(text)` in single quotes, truncated to 255 bytes.
std::string quote(std::string_view text);

} // namespace swactor
