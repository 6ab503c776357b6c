#pragma once

#include <string_view>

namespace swactor::util {

/// Tells whether `text` is a SHA-256 digest in lower-case hexadecimal.
constexpr bool is_key_fingerprint(std::string_view text) {
  return text.size() == 64
         && text.find_first_not_of("0123456789abcdef")
              == std::string_view::npos;
}

} // namespace swactor::util
