#pragma once

// Command-line parsing that all programs share.

#include "policy/constraint.hpp"
#include "swactor/policy/capabilities.hpp"
#include "util/error.hpp"

#include <boost/program_options.hpp>

#include <optional>
#include <string_view>

namespace swactor::cli {

namespace options = boost::program_options;

namespace exit_code {

inline constexpr int ok = 0;
/// The cluster rejected the command, or the node failed to start or to run.
inline constexpr int failure = 1;
/// The command line or the config file is invalid.
inline constexpr int usage = 2;
inline constexpr int unreachable = 3;

} // namespace exit_code

struct command_line {
  std::string_view program;
  /// The text that `--help` prints above the options.
  std::string_view synopsis;
  options::options_description visible_options{"Options", 80};
  /// Receives the positional arguments. If it is null, they are an error.
  std::vector<std::string>* positional_arguments = nullptr;

  /// Stores the option values. Returns an exit code if the program must exit
  /// now: after `--help`, `--version` or a usage error.
  std::optional<int> parse(int argc, char** argv);

  /// Prints each line of `text` on standard error, and returns `code`.
  int fail(int code, std::string_view text) const;
};

/// Describes an option that stores its value in `value`.
template <class Value>
auto* bind_value(const char* placeholder, Value& value) {
  return options::value(&value)->value_name(placeholder);
}

/// Returns an environment variable, or "" if it is not set.
std::string get_environment_variable(const char* name);

/// Splits a `KEY=VALUE` argument of `option`.
/// @throws error_exception if `text` has no `=` or an empty key.
std::pair<std::string, std::string> parse_key_value(std::string_view option,
                                                    std::string_view text);

/// Parses the `NAME=COUNT` arguments of `option`. The last value of a name
/// wins.
/// @throws error_exception if an argument is malformed.
resource_map parse_resources(std::string_view option,
                             const std::vector<std::string>& pairs);

} // namespace swactor::cli
