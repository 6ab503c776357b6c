#include "cli/node_flags.hpp"

#include "util/enum_parser.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <sstream>

namespace swactor::cli {

namespace {

/// Returns `parse(text)`, and prefixes an error with `source`.
auto parse_value(const char* source, const std::string& text, auto parse) try {
  return parse(text);
} catch (const util::error_exception& error) {
  throw util::error_exception{error.get_error().code, "{}: {}", source,
                              error.what()};
}

/// Parses `flag_text`, or else the environment variable, unless both are empty.
auto read_setting(const char* flag, const std::string& flag_text,
                  const char* variable, auto parse) {
  auto text =
    flag_text.empty() ? get_environment_variable(variable) : flag_text;
  const auto* source = flag_text.empty() ? variable : flag;
  return text.empty() ? std::nullopt
                      : std::optional{parse_value(source, text, parse)};
}

/// Returns the non-empty items of a comma-separated environment variable.
std::vector<std::string> read_list_variable(const char* variable) {
  std::vector<std::string> items;
  std::istringstream text{get_environment_variable(variable)};
  for (std::string item; std::getline(text, item, ',');)
    if (!util::trim(item).empty())
      items.emplace_back(util::trim(item));
  return items;
}

label_map parse_labels(std::string_view option,
                       const std::vector<std::string>& pairs) {
  label_map labels;
  for (const auto& pair : pairs) {
    auto [key, value] = parse_key_value(option, pair);
    labels[key] = value;
  }
  return labels;
}

} // namespace

void node_flags::register_options(options::options_description& description) {
  auto add = description.add_options();
  add("config,c", bind_value("FILE", config_file)->required(),
      "the node's config file");
  add("check", options::bool_switch(&is_check),
      "check the config, print it as it takes effect, and exit");
  add("recover", options::bool_switch(&is_recovery),
      "after the loss of a majority, make this the only voter, and exit");
  add("skip-voter", bind_value("HOST:PORT", skipped_voters_),
      "with --recover, do not ask this address for a leader; repeatable");
  add("log-format", bind_value("text|json", log_format_),
      "how to write the log; $SWACTOR_LOG_FORMAT");
  options::options_description group{
    "Settings that replace the file's; a flag overrides its variable", 80};
  auto add_setting = group.add_options();
  add_setting("name", bind_value("NAME", name_), "$SWACTOR_NAME");
  add_setting("listen", bind_value("HOST:PORT", listen_), "$SWACTOR_LISTEN");
  add_setting("advertise", bind_value("HOST:PORT", advertise_),
              "$SWACTOR_ADVERTISE");
  add_setting("http", bind_value("HOST:PORT", http_), "$SWACTOR_HTTP");
  add_setting("data-dir", bind_value("DIRECTORY", data_dir_),
              "$SWACTOR_DATA_DIR");
  add_setting("label", bind_value("KEY=VALUE", labels_),
              "repeatable; $SWACTOR_LABELS, with commas");
  add_setting("resource", bind_value("NAME=COUNT", resources_),
              "repeatable; $SWACTOR_RESOURCES, with commas");
  description.add(group);
}

config_overrides node_flags::get_overrides() const {
  auto copy_text = [](std::string text) { return text; };
  config_overrides result{
    read_setting("--name", name_, "SWACTOR_NAME", copy_text),
    read_setting("--listen", listen_, "SWACTOR_LISTEN", address::parse),
    read_setting("--advertise", advertise_, "SWACTOR_ADVERTISE",
                 address::parse),
    read_setting("--http", http_, "SWACTOR_HTTP", address::parse),
    read_setting("--data-dir", data_dir_, "SWACTOR_DATA_DIR", copy_text),
    parse_labels("--label", labels_),
    parse_resources("--resource", resources_)};
  result.labels.merge(
    parse_labels("SWACTOR_LABELS", read_list_variable("SWACTOR_LABELS")));
  result.resources.merge(parse_resources(
    "SWACTOR_RESOURCES", read_list_variable("SWACTOR_RESOURCES")));
  return result;
}

std::vector<address> node_flags::get_skipped_voters() const {
  if (!is_recovery && !skipped_voters_.empty())
    throw util::error_exception{errc::invalid_argument,
                                "--skip-voter requires --recover"};
  std::vector<address> voters;
  voters.reserve(skipped_voters_.size());
  for (const auto& text : skipped_voters_)
    voters.push_back(parse_value("--skip-voter", text, address::parse));
  return voters;
}

log_format node_flags::get_log_format() const {
  return read_setting("--log-format", log_format_, "SWACTOR_LOG_FORMAT",
                      util::parse_enum<log_format>)
    .value_or(log_format::text);
}

} // namespace swactor::cli
