#include "util/strings.hpp"

#include "util/utf8.hpp"

#include <algorithm>
#include <format>
#include <numeric>

namespace swactor::util {

namespace {

size_t compute_edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::ranges::iota(row, size_t{0});
  for (char character : from) {
    auto diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      auto replaced = diagonal + (character == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

} // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view whitespace = " \t\r\n";
  auto first = text.find_first_not_of(whitespace);
  if (first == std::string_view::npos)
    return {};
  return text.substr(first, text.find_last_not_of(whitespace) - first + 1);
}

std::string to_lower(std::string_view text) {
  std::string result{text};
  for (auto& character : result)
    if (character >= 'A' && character <= 'Z')
      character = static_cast<char>(character - 'A' + 'a');
  return result;
}

std::string_view truncate_utf8(std::string_view text, size_t size) {
  if (text.size() <= size)
    return text;
  while (size > 0 && (static_cast<unsigned char>(text[size]) & 0xC0) == 0x80)
    --size;
  return text.substr(0, size);
}

std::string normalize_keyword(std::string_view word) {
  auto result = to_lower(word);
  std::erase_if(result, [](char character) {
    return character == '_' || character == '-' || character == ' ';
  });
  return result;
}

std::string format_suggestion(std::string_view word,
                              const std::vector<std::string_view>& valid) {
  if (valid.empty())
    return {};
  auto normalized = normalize_keyword(truncate_utf8(word, 64));
  auto distance = [&normalized](std::string_view candidate) {
    return compute_edit_distance(normalized, normalize_keyword(candidate));
  };
  auto nearest = *std::ranges::min_element(valid, {}, distance);
  if (distance(nearest) <= std::max<size_t>(2, normalized.size() / 3))
    return std::format("; did you mean {}?", quote(nearest));
  return std::format("; use one of {}", printable(join(valid)));
}

} // namespace swactor::util
