#include "cli/command_line.hpp"

#include "util/error.hpp"
#include "util/strings.hpp"

#include <cstdlib>
#include <format>
#include <iostream>
#include <sstream>

namespace swactor::cli {

std::optional<int> command_line::parse(int argc, char** argv) {
  visible_options.add_options()("help,h", "print this help");
  visible_options.add_options()("version", "print the version");
  options::options_description all_options;
  options::positional_options_description positions;
  all_options.add(visible_options);
  if (positional_arguments != nullptr) {
    all_options.add_options()("word", options::value(positional_arguments));
    positions.add("word", -1);
  }
  options::variables_map values;
  try {
    namespace style = options::command_line_style;
    options::store(options::command_line_parser{argc, argv}
                     .options(all_options)
                     .positional(positions)
                     .style(style::default_style & ~style::allow_guessing)
                     .run(),
                   values);
    if (values.contains("help")) {
      std::cout << synopsis << '\n' << visible_options;
    } else if (values.contains("version")) {
      std::cout << program << " " SWACTOR_VERSION "\n";
    } else {
      options::notify(values);
      return std::nullopt;
    }
  } catch (const options::error& error) {
    return fail(exit_code::usage, std::format("{}; see --help", error.what()));
  }
  return exit_code::ok;
}

int command_line::fail(int code, std::string_view text) const {
  std::istringstream lines{std::string{text}};
  for (std::string line; std::getline(lines, line);)
    std::cerr << program << ": " << printable(line) << '\n';
  return code;
}

std::string get_environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::pair<std::string, std::string> parse_key_value(std::string_view option,
                                                    std::string_view text) {
  auto separator_index = text.find('=');
  if (separator_index == 0 || separator_index == std::string_view::npos)
    throw util::error_exception{errc::invalid_argument,
                                "{} takes KEY=VALUE, not {}", option,
                                quote(text)};
  return {std::string{text.substr(0, separator_index)},
          std::string{text.substr(separator_index + 1)}};
}

resource_map parse_resources(std::string_view option,
                             const std::vector<std::string>& pairs) {
  resource_map result;
  for (const auto& pair : pairs) {
    auto [name, text] = parse_key_value(option, pair);
    auto amount = util::parse_number<int64_t>(text);
    if (!amount || *amount < 0)
      throw util::error_exception{errc::invalid_argument,
                                  "{} takes a count for {}, not {}", option,
                                  quote(name), quote(text)};
    result[name] = *amount;
  }
  return result;
}

} // namespace swactor::cli
