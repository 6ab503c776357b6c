#include "util/utf8.hpp"

#include <format>

namespace swactor::util {

size_t get_utf8_sequence_size(std::string_view text) noexcept {
  if (text.empty())
    return 0;
  auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80)
    return 1;
  size_t size = 2 + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  if (lead < 0xC2 || lead > 0xF4 || text.size() < size)
    return 0;
  char32_t code_point = lead & (0x7FU >> size);
  for (unsigned char continuation : text.substr(1, size - 1)) {
    if ((continuation & 0xC0) != 0x80)
      return 0;
    code_point = (code_point << 6) | (continuation & 0x3FU);
  }
  bool is_overlong =
    (size == 3 && code_point < 0x800) || (size == 4 && code_point < 0x10000);
  bool is_surrogate = code_point >= 0xD800 && code_point <= 0xDFFF;
  return is_overlong || is_surrogate || code_point > 0x10FFFF ? 0 : size;
}

bool is_valid_utf8(std::string_view text) noexcept {
  while (auto size = get_utf8_sequence_size(text))
    text.remove_prefix(size);
  return text.empty();
}

std::string escape_invalid_utf8(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    auto size = get_utf8_sequence_size(text);
    if (size > 0)
      result += text.substr(0, size);
    else
      result += std::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(size > 0 ? size : 1);
  }
  return result;
}

} // namespace swactor::util
