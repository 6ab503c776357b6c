#include "ctl/terminal.hpp"

#include "cli/command_line.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <format>

#include <sys/ioctl.h>
#include <unistd.h>

namespace swactor::cli {

namespace {

bool is_ansi_terminal() {
  return isatty(STDOUT_FILENO) != 0
         && get_environment_variable("TERM") != "dumb";
}

size_t count_code_points(std::string_view text) {
  return static_cast<size_t>(std::ranges::count_if(
    text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; }));
}

} // namespace

cell::cell(std::string_view content, color text_color)
  : text(printable(content)), foreground(text_color) {}

table::table(std::initializer_list<std::string_view> headings) {
  std::vector<cell> cells;
  for (auto heading : headings)
    cells.emplace_back(heading, color::bold);
  add_row(std::move(cells));
}

void table::set_min_width(size_t column, size_t width) {
  widths_.resize(std::max(widths_.size(), column + 1));
  widths_[column] = std::max(widths_[column], width);
}

void table::add_row(std::vector<cell> cells) {
  while (!cells.empty() && cells.back().text.empty())
    cells.pop_back();
  for (size_t column = 0; column < cells.size(); ++column)
    set_min_width(column, count_code_points(cells[column].text));
  rows_.push_back(std::move(cells));
}

std::string table::render() const {
  bool use_color =
    is_ansi_terminal() && get_environment_variable("NO_COLOR").empty();
  std::string result;
  for (const auto& cells : rows_) {
    for (size_t column = 0; column < cells.size(); ++column) {
      const auto& [text, foreground] = cells[column];
      if (use_color && foreground != color::none)
        result +=
          std::format("\x1b[{}m{}\x1b[0m", static_cast<int>(foreground), text);
      else
        result += text;
      if (column + 1 < cells.size())
        result.append(widths_[column] + 2 - count_code_points(text), ' ');
    }
    result += '\n';
  }
  return result;
}

std::string format_screen(const std::string& text) {
  if (!is_ansi_terminal())
    return text + '\n';
  winsize screen{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) != 0 || screen.ws_row < 3)
    screen.ws_row = 24;
  // The cursor occupies the last row.
  auto line_count = std::ranges::count(text, '\n');
  auto visible_count =
    line_count < screen.ws_row ? line_count : screen.ws_row - 2;
  // Move the cursor home and disable wrapping. Erasing by line avoids flicker.
  std::string result = "\x1b[H\x1b[?7l";
  for (size_t start = 0, line = 0; std::cmp_less(line, visible_count); ++line) {
    auto end = text.find('\n', start) + 1;
    result.append("\x1b[K").append(text, start, end - start);
    start = end;
  }
  result += "\x1b[J\x1b[?7h";
  return visible_count < line_count
           ? std::format("{}and {} more lines\n", result,
                         line_count - visible_count)
           : result;
}

} // namespace swactor::cli
