#pragma once

// Tables and colors. Cells escape control characters, so that user-supplied
// text cannot control the terminal.

#include <cstdint>
#include <string>
#include <vector>

namespace swactor::cli {

/// The values are ANSI SGR codes.
enum class color : uint8_t {
  none = 0,
  bold = 1,
  faint = 2,
  red = 31,
  green = 32,
  yellow = 33,
};

struct cell {
  cell(std::string_view content, color text_color = color::none);

  cell(const std::string& content) : cell(std::string_view{content}) {}

  std::string text;
  color foreground;
};

/// Rows of cells in aligned columns.
class table {
public:
  table() = default;

  table(std::initializer_list<std::string_view> headings);

  /// Lets the columns of consecutive tables line up.
  void set_min_width(size_t column, size_t width);

  void add_row(std::vector<cell> cells);

  /// Uses color only if standard output is a terminal and `NO_COLOR` is not
  /// set.
  std::string render() const;

private:
  std::vector<std::vector<cell>> rows_;
  std::vector<size_t> widths_;
};

/// Returns the output that replaces the screen's content with `text`, truncated
/// to the screen's size. If standard output is not a terminal, returns `text`
/// and an empty line.
std::string format_screen(const std::string& text);

} // namespace swactor::cli
