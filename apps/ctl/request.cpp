#include "ctl/request.hpp"

#include "cli/command_line.hpp"
#include "config/reader.hpp"
#include "policy/constraint.hpp"
#include "security/certificate.hpp"
#include "security/x509.hpp"
#include "util/clock.hpp"
#include "util/enum_parser.hpp"
#include "util/error.hpp"
#include "util/qualified_name.hpp"
#include "util/strings.hpp"

#include <openssl/x509v3.h>

#include <algorithm>
#include <format>

namespace swactor::cli {

namespace {

template <class... Args>
[[noreturn]] void throw_usage_error(std::format_string<Args...> format,
                                    Args&&... args) {
  throw util::error_exception{errc::invalid_argument,
                              std::format(format, std::forward<Args>(args)...)};
}

std::optional<uint32_t> parse_count(std::string_view option,
                                    const std::string& text) {
  auto count = util::parse_number<uint32_t>(text);
  if (!count && !text.empty())
    throw_usage_error("{} takes a count, not {}", option, quote(text));
  return count;
}

child_options parse_child_options(const child_flags& arguments) {
  // Without `--type`, the child inherits the options of the pool's template.
  if (arguments.type.empty()
      && arguments != child_flags{.args = arguments.args})
    throw_usage_error("options other than --arg need --type");
  child_options options;
  options.type = arguments.type;
  for (const auto& pair : arguments.args) {
    auto [key, value] = parse_key_value("--arg", pair);
    options.args[key].push_back(value);
  }
  if (!arguments.restart.empty())
    options.restart = util::parse_enum<restart_type>(arguments.restart);
  options.max_restarts = parse_count("--max-restarts", arguments.max_restarts);
  if (!arguments.shutdown.empty())
    options.shutdown = util::parse_duration(arguments.shutdown);
  if (!arguments.failover.empty())
    options.failover = util::parse_enum<failover>(arguments.failover);
  options.requirements = arguments.requirements;
  options.preferences = arguments.preferences;
  std::ranges::for_each(arguments.requirements, policy::constraint::parse);
  std::ranges::for_each(arguments.preferences, policy::constraint::parse);
  options.resources = parse_resources("--resource", arguments.resources);
  options.replicas = parse_count("--replicas", arguments.replicas);
  options.spread = arguments.spread;
  options.max_per_node = parse_count("--max-per-node", arguments.max_per_node);
  return options;
}

/// For a command whose only operand is the only field of `Request`.
template <class Request>
request make_unary_request(const command_arguments& arguments) {
  return {Request{arguments.positional_arguments.back()}};
}

request make_status_request(const command_arguments& arguments) {
  return {protocol::status_request{},
          arguments.positional_arguments.front() == "voters"};
}

request make_events_request(const command_arguments&) {
  return {protocol::events_request{}};
}

request make_call_request(const command_arguments& arguments) {
  return {protocol::call_request{arguments.positional_arguments[1],
                                 arguments.positional_arguments[2]}};
}

request make_voter_request(const command_arguments& arguments) {
  return {protocol::change_voter_request{
    .node = arguments.positional_arguments[2],
    .is_added = arguments.positional_arguments[1] != "remove"}};
}

request make_add_request(const command_arguments& arguments) {
  const auto& words = arguments.positional_arguments;
  protocol::flat_spec spec{words.size() > 2 ? words[2] : "",
                           0,
                           parse_child_options(arguments.child),
                           {},
                           {}};
  return {protocol::add_request{words[1], {std::move(spec)}}};
}

request make_apply_request(const command_arguments& arguments) {
  const auto& file = arguments.positional_arguments.back();
  auto config = config::read_trees_file(file);
  if (config.cluster_trees.empty())
    throw_usage_error("{} has no cluster tree to apply{}", printable(file),
                      config.node_trees.empty()
                        ? ""
                        : std::format("; {}", skipped_tree_reason));
  request result{protocol::apply_request{
    protocol::flatten_all(config.cluster_trees), arguments.is_dry_run}};
  for (const auto& tree : config.node_trees)
    result.skipped_trees.emplace_back(util::qualified_name{tree.name()}.name);
  return result;
}

request make_revoke_request(const command_arguments& arguments) {
  const auto& file = arguments.positional_arguments.back();
  auto chain = security::x509::read_certificates("certificate", file);
  if (X509_check_ca(chain.front().get()) != 0)
    throw_usage_error(
      "{} is a CA certificate, which cannot be revoked; remove it from "
      "the file tls.ca on each node",
      security::x509::format_path("certificate", file));
  return {.command =
            protocol::revoke_request{
              security::inspect_certificate(*chain.front()).key_fingerprint},
          .certificate_file = file};
}

struct command_syntax {
  /// The keywords, followed by the operands in upper case.
  std::vector<std::string_view> words;
  /// Requires arguments that match `words`.
  request (*make_request)(const command_arguments&);
};

const std::vector<command_syntax> command_syntaxes{
  {{"status"}, make_status_request},
  {{"events"}, make_events_request},
  {{"explain", "NAME"}, make_unary_request<protocol::explain_request>},
  {{"whereis", "NAME"}, make_unary_request<protocol::whereis_request>},
  {{"call", "NAME", "TEXT"}, make_call_request},
  {{"kill", "NAME"}, make_unary_request<protocol::kill_request>},
  {{"add", "SUPERVISOR", "NAME"}, make_add_request},
  {{"add", "POOL"}, make_add_request},
  {{"remove", "NAME"}, make_unary_request<protocol::remove_request>},
  {{"stop", "NAME"}, make_unary_request<protocol::stop_request>},
  {{"start", "NAME"}, make_unary_request<protocol::start_request>},
  {{"apply", "FILE"}, make_apply_request},
  {{"drain", "NODE"}, make_unary_request<protocol::drain_request>},
  {{"undrain", "NODE"}, make_unary_request<protocol::undrain_request>},
  {{"forget", "NODE"}, make_unary_request<protocol::forget_request>},
  {{"voters"}, make_status_request},
  {{"voters", "list"}, make_status_request},
  {{"voters", "add", "NODE"}, make_voter_request},
  {{"voters", "replace", "NODE"}, make_voter_request},
  {{"voters", "remove", "NODE"}, make_voter_request},
  {{"revoke", "CERTIFICATE"}, make_revoke_request},
};

bool matches_word(std::string_view pattern, std::string_view word) {
  return std::isupper(pattern.front()) != 0 || pattern == word;
}

void check_command_options(const command_arguments& arguments) {
  const auto& command_name = arguments.positional_arguments.front();
  if (arguments.child != child_flags{} && command_name != "add")
    throw_usage_error("options such as --type and --arg belong to 'add'");
  if (arguments.is_watch && command_name != "status")
    throw_usage_error("--watch belongs to 'status'");
  if (arguments.is_follow && command_name != "events")
    throw_usage_error("--follow belongs to 'events'");
  if (arguments.is_dry_run && command_name != "apply")
    throw_usage_error("--dry-run belongs to 'apply'");
}

[[noreturn]] void throw_syntax_error(const std::vector<std::string>& words) {
  if (words.empty())
    throw_usage_error("a command is missing; see --help");
  if (words.front() == "certs")
    throw_usage_error("'certs' comes before all options; see certs --help");
  std::vector<std::string> usages;
  std::vector<std::string_view> commands{"certs"};
  for (const auto& syntax : command_syntaxes) {
    if (syntax.words.front() == words.front())
      usages.push_back(util::join(syntax.words, " "));
    if (commands.back() != syntax.words.front())
      commands.push_back(syntax.words.front());
  }
  if (usages.empty())
    throw_usage_error("unknown command {}{}", quote(words.front()),
                      util::format_suggestion(words.front(), commands));
  throw_usage_error("usage: swactorctl {}", util::join(usages, " | "));
}

} // namespace

request make_request(const command_arguments& arguments) {
  for (const auto& candidate : command_syntaxes) {
    if (!std::ranges::equal(candidate.words, arguments.positional_arguments,
                            matches_word))
      continue;
    check_command_options(arguments);
    return candidate.make_request(arguments);
  }
  throw_syntax_error(arguments.positional_arguments);
}

} // namespace swactor::cli
