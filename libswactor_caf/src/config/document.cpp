#include "config/document.hpp"

#include "config/reader.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <format>

namespace swactor::config {

namespace {

constexpr auto npos = std::string_view::npos;

bool is_character_start(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0) != 0x80;
}

/// Returns the offset of the last byte of the string that opens at `start`.
size_t find_string_end(std::string_view text, size_t start) {
  char symbol = text[start];
  std::string triple_quote(3, symbol);
  bool is_multiline = text.substr(start).starts_with(triple_quote);
  for (auto i = start + (is_multiline ? 3 : 1); i < text.size(); ++i) {
    if (symbol == '"' && text[i] == '\\')
      ++i;
    else if (!is_multiline && text[i] == symbol)
      return i;
    else if (is_multiline && text.substr(i).starts_with(triple_quote))
      return std::min(text.find_first_not_of(symbol, i), text.size()) - 1;
  }
  return text.size();
}

/// Returns the text after the last of `delimiters`, or all of `text` if there
/// is none.
std::string_view get_text_after_last(std::string_view text,
                                     std::string_view delimiters) {
  return text.substr(text.find_last_of(delimiters) + 1);
}

/// Converts the parser's error at `offset` to `KEY: cause`, with a remedy if
/// the value there lacks its quotes.
std::string describe_syntax_error(std::string_view text, size_t offset,
                                  std::string_view description) {
  auto before = text.substr(0, offset);
  auto line = get_text_after_last(before, "\n");
  auto has_text = [description](std::string_view word) {
    return description.contains(word);
  };
  auto generic_message = std::format("syntax: {}", description);
  if (has_text("escape sequence"))
    return std::format("{}; put a string with backslashes in single quotes",
                       generic_message);
  if (has_text("utf-8"))
    return "encoding: the file is not valid UTF-8; save it as UTF-8";
  auto start = before.size() - get_text_after_last(line, "=[,").size();
  auto value =
    util::trim(text.substr(start, text.find_first_of(",]}#\n", start) - start));
  auto equals_offset = before.rfind('=');
  bool is_value = line.contains('=') || !(has_text("key") || has_text("table"));
  if (!is_value || equals_offset == npos || value.empty()
      || has_text("redefine") || has_text("string")
      || has_text("parsing comment") || has_text("nested")
      || value.find_first_of("\"'={") != npos)
    return generic_message;
  auto key = util::truncate_utf8(
    util::trim(get_text_after_last(before.substr(0, equals_offset), "\n{,")),
    255);
  if (value.starts_with("“") || value.starts_with("‘"))
    return std::format("{}: quotes must be straight (\"), got curly quotes",
                       key);
  if (auto word = util::to_lower(value); word == "true" || word == "false")
    return std::format("{}: a boolean must be lower case ({}), got {}", key,
                       word, quote(value));
  return std::format("{}: {} is not a TOML value; strings, durations and "
                     "addresses need quotes: \"{}\"",
                     key, quote(value), util::truncate_utf8(value, 255));
}

} // namespace

document::document(std::string_view text, std::string_view file_name)
  : text_(text), file_name_(printable(file_name)) {
  if (text_.size() > max_file_size)
    throw util::error_exception{errc::invalid_config,
                                "{}: the file size must be at most {} MiB",
                                file_name_, max_file_size >> 20};
  if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")
      || text_.substr(0, 2).contains('\0'))
    throw_error_at(0,
                   "encoding: the file is UTF-16 or binary; save it as UTF-8");
  if (text_.starts_with("\xEF\xBB\xBF"))
    text_.remove_prefix(3);
  check_dotted_key_limits();
  check_node_count_limits();
  index_characters();
  try {
    root_ = toml::parse(text_);
  } catch (const toml::parse_error& cause) {
    auto offset = get_byte_offset(cause.source().begin);
    throw_error_at(offset,
                   describe_syntax_error(text_, offset, cause.description()));
  }
}

std::string_view document::get_source_text(const toml::node& number) const {
  auto rest = text_.substr(get_byte_offset(number.source().begin));
  return rest.substr(0, rest.find_first_of(" \t\r\n,]}#"));
}

void document::add_error(const toml::node& node, std::string_view key,
                         std::string_view cause) {
  if (errors_.size() < max_error_count)
    errors_.push_back(
      {node.source().begin,
       printable(std::format("{}: {}", util::truncate_utf8(key), cause))});
  if (errors_.size() == max_error_count)
    throw_errors();
}

void document::throw_errors() {
  if (errors_.empty())
    return;
  std::ranges::stable_sort(errors_, std::less{}, &located_error::position);
  std::vector<std::string> lines;
  lines.reserve(errors_.size());
  for (const auto& [position, text] : errors_)
    lines.push_back(
      std::format("{}:{}: {}", file_name_, std::max(position.line, 1U), text));
  if (errors_.size() == max_error_count)
    lines.push_back(std::format("{}: reading stopped after {} errors",
                                file_name_, max_error_count));
  throw util::error_exception{errc::invalid_config, util::join(lines, "\n")};
}

void document::check_dotted_key_limits() const {
  size_t dot_count = 0;
  size_t total_dot_count = 0;
  for (size_t i = 0; i < text_.size(); ++i) {
    char symbol = text_[i];
    if (symbol == '=')
      total_dot_count += dot_count;
    if (total_dot_count > max_key_dots)
      throw_error_at(i, std::format("syntax: the keys of a file must have at "
                                    "most {} dots in total; use inline tables",
                                    max_key_dots));
    if (symbol == '"' || symbol == '\'')
      i = find_string_end(text_, i);
    else if (symbol == '#')
      i = std::min(text_.find('\n', i), text_.size()) - 1;
    else if (symbol == '=' || symbol == ',' || symbol == '\n')
      dot_count = 0;
    else if (symbol == '.' && ++dot_count == max_key_parts)
      throw_error_at(
        i, std::format("syntax: a dotted key must have at most {} parts",
                       max_key_parts));
  }
}

void document::check_node_count_limits() const {
  size_t table_count = 0;
  size_t value_count = 0;
  size_t nesting_depth = 0;
  bool is_in_value = false;
  for (size_t i = 0; i < text_.size(); ++i) {
    char symbol = text_[i];
    if (symbol == '"' || symbol == '\'') {
      i = find_string_end(text_, i);
    } else if (symbol == '#') {
      i = std::min(text_.find('\n', i), text_.size()) - 1;
    } else if (symbol == '[' || symbol == '{') {
      // A header counts once, though that of an array of tables has two '['.
      bool is_table = symbol == '{' || (!is_in_value && nesting_depth == 0);
      table_count += is_table ? 1 : 0;
      value_count += symbol == '[' && is_in_value ? 1 : 0;
      ++nesting_depth;
    } else if (symbol == ']' || symbol == '}') {
      nesting_depth -= nesting_depth > 0 ? 1 : 0;
    } else if (symbol == '=' || symbol == ','
               || (symbol == '.' && !is_in_value)) {
      // Each part of a dotted header can create a table.
      ++value_count;
      is_in_value = is_in_value || symbol == '=';
    } else if (symbol == '\n' && nesting_depth == 0) {
      is_in_value = false;
    }
    if (table_count > max_table_count)
      throw_error_at(
        i,
        std::format("size: a file must have at most {} tables; use 'replicas' "
                    "for identical children",
                    max_table_count));
    if (value_count > max_value_count)
      throw_error_at(
        i, std::format("size: a file must have at most {} keys and list items; "
                       "use 'replicas' for identical children",
                       max_value_count));
  }
}

void document::index_characters() {
  line_starts_ = {0};
  size_t character_count = 0;
  for (size_t i = 0; i < text_.size(); ++i) {
    if (is_character_start(text_[i]) && character_count++ % stride == 0)
      stride_offsets_.push_back(i);
    if (text_[i] == '\n')
      line_starts_.push_back(static_cast<uint32_t>(character_count));
  }
}

size_t document::get_byte_offset(toml::source_position position) const {
  if (!position || position.line > line_starts_.size())
    return text_.size();
  size_t character = line_starts_[position.line - 1] + position.column - 1;
  if (character / stride >= stride_offsets_.size())
    return text_.size();
  auto offset = stride_offsets_[character / stride];
  for (auto remaining_count = character % stride;
       remaining_count > 0 && offset < text_.size();) {
    ++offset;
    if (offset < text_.size() && is_character_start(text_[offset]))
      --remaining_count;
  }
  return offset;
}

void document::throw_error_at(size_t offset, std::string_view cause) const {
  auto line = 1 + std::ranges::count(text_.substr(0, offset), '\n');
  throw util::error_exception{errc::invalid_config, "{}:{}: {}", file_name_,
                              line, printable(cause)};
}

} // namespace swactor::config
