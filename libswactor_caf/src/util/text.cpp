#include "swactor/text.hpp"

#include "util/strings.hpp"
#include "util/utf8.hpp"

#include <format>

namespace swactor {

std::string printable(std::string_view text) {
  // A terminal in an 8-bit mode interprets the single bytes 0x80 to 0x9F.
  if (!util::is_valid_utf8(text))
    return printable(util::escape_invalid_utf8(text));
  auto get_byte = [text](size_t i) {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U;
  };
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    // Terminals interpret U+0080 to U+009F, which UTF-8 writes as C2 80..9F.
    bool is_c1_control =
      get_byte(i) == 0xC2 && (get_byte(i + 1) & 0xE0) == 0x80;
    auto code = get_byte(is_c1_control ? ++i : i);
    if (code == '\n')
      result += "\\n";
    else if (is_c1_control || code < 0x20 || code == 0x7F)
      result += std::format("\\x{:02x}", code);
    else
      result += text[i];
  }
  return result;
}

std::string quote(std::string_view text) {
  auto truncated = util::truncate_utf8(text, 255);
  return std::format("'{}{}", printable(truncated),
                     truncated.size() < text.size() ? "...'" : "'");
}

} // namespace swactor
