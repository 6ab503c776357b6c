#include "cli/command_line.hpp"
#include "ctl/certs.hpp"
#include "ctl/connection_settings.hpp"
#include "ctl/output.hpp"
#include "ctl/session.hpp"
#include "runtime/error.hpp"
#include "swactor/node.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"

#include <caf/actor_system_config.hpp>

#include <iostream>

namespace swactor::cli {

namespace {

constexpr std::string_view synopsis =
  R"(Usage: swactorctl [--connect HOST:PORT] [--json] COMMAND

Commands, which work against any node:
  status [--watch]          show the nodes and the trees
  events [--follow]         show the children's recent events
  explain NAME              say why each node does or does not fit a child
  whereis NAME              show a name's node and fencing token
  call NAME TEXT            send a string, and print the reply
  kill NAME                 make a child fail, for testing
  add SUPERVISOR NAME --type TYPE [--arg KEY=VALUE]...
  add POOL [NAME] [--arg KEY=VALUE]...
                            add a child, and wait until it has started
  remove NAME               stop a child, and remove it
  stop NAME                 stop a child until it is started again
  start NAME                start a stopped, finished or failed child
  apply FILE [--dry-run]    make the cluster's trees like those of a file
  drain NODE                move a node's children elsewhere, and wait for that
  undrain NODE              let a node take children again
  forget NODE               drop a node that is down from the status
  voters [list]             show the voters
  voters add|remove NODE    make a node a voter or a non-voter
  voters replace NODE       replace a voter whose disk was lost
  revoke CERTIFICATE        refuse a certificate's key on all nodes, permanently
  certs ...                 make a CA and certificates; see certs --help

It exits with 0, with 1 if the cluster refuses or the name is unknown, with 2 on
wrong usage or a bad file, and with 3 if it cannot connect.
)";

constexpr duration connect_timeout = std::chrono::seconds{3};

struct global_settings {
  command_arguments arguments;
  connection_flags connection;
  std::string timeout = "60s";
  bool use_json = false;
};

void add_general_options(options::options_description& description,
                         global_settings& settings) {
  auto add = description.add_options();
  add("connect", bind_value("HOST:PORT", settings.connection.connect),
      "the node to ask, or else $SWACTOR_CONNECT, or else 127.0.0.1:4201");
  add("ca", bind_value("FILE", settings.connection.ca),
      "the cluster's CA, for a node with TLS, or else $SWACTOR_CA");
  add("certificate", bind_value("FILE", settings.connection.certificate),
      "a certificate from that CA, or else $SWACTOR_CERTIFICATE");
  add("key", bind_value("FILE", settings.connection.key),
      "its private key, or else $SWACTOR_KEY");
  add("config,c", bind_value("FILE", settings.connection.config),
      "read --connect, --ca, --certificate and --key from a node's file");
  add("json", options::bool_switch(&settings.use_json), "print JSON");
  add("timeout",
      bind_value("DURATION", settings.timeout)->default_value(settings.timeout),
      "how long to wait for an answer");
  add("watch", options::bool_switch(&settings.arguments.is_watch),
      "show the status again each second");
  add("follow", options::bool_switch(&settings.arguments.is_follow),
      "keep printing new events");
  add("dry-run", options::bool_switch(&settings.arguments.is_dry_run),
      "only show what apply would change");
}

void add_child_options(options::options_description& description,
                       child_flags& child) {
  options::options_description group{"Options of add", 80};
  auto add = group.add_options();
  add("type", bind_value("TYPE", child.type),
      "a child type that the nodes know");
  add("arg", bind_value("KEY=VALUE", child.args),
      "an argument of that type; repeatable");
  add("restart", bind_value("WORD", child.restart),
      "permanent, transient or temporary");
  add("max-restarts", bind_value("COUNT", child.max_restarts),
      "the maximum number of restarts");
  add("shutdown", bind_value("DURATION", child.shutdown),
      "how long it may take to stop");
  add("failover", bind_value("WORD", child.failover), "exclusive or eager");
  add("requires", bind_value("CONSTRAINT", child.requirements),
      "such as 'zone != us-1'; repeatable");
  add("prefers", bind_value("CONSTRAINT", child.preferences),
      "one that its node should meet; repeatable");
  add("resource", bind_value("NAME=COUNT", child.resources),
      "what it reserves on its node; repeatable");
  add("replicas", bind_value("COUNT", child.replicas),
      "the replica count; they are named NAME-0, NAME-1 and so on");
  add("spread", bind_value("LABEL", child.spread),
      "spread replicas over a label's values, or 'node'");
  add("max-per-node", bind_value("COUNT", child.max_per_node),
      "how many replicas one node may run");
  description.add(group);
}

/// Returns the exit code.
/// @throws error_exception for a usage error.
int run_command_line(const command_line& parser,
                     const global_settings& settings) {
  auto sent_request = make_request(settings.arguments);
  auto timeout = util::parse_duration(settings.timeout);
  if (timeout == duration::zero())
    throw util::error_exception{errc::invalid_argument,
                                "--timeout must be more than zero, got {}",
                                quote(settings.timeout)};
  auto [node, tls] = resolve_connection_settings(settings.connection);
  caf::actor_system_config config;
  if (auto error = init(config, tls))
    throw util::error_exception{
      runtime::from_caf_error(error, errc::invalid_argument)};
  caf::actor_system system{config};
  try {
    session client{{system, node, std::min(timeout, connect_timeout)},
                   timeout,
                   settings.use_json};
    if (settings.arguments.is_watch)
      client.watch_status(sent_request);
    if (settings.arguments.is_follow)
      client.follow_events();
    client.run_command(sent_request);
    return exit_code::ok;
  } catch (const util::error_exception& error) {
    if (settings.use_json)
      std::cout << format_json(error.get_error()) << std::flush;
    return parser.fail(error.get_error().code == errc::unreachable
                         ? exit_code::unreachable
                         : exit_code::failure,
                       printable(error.what()));
  }
}

} // namespace

} // namespace swactor::cli

int main(int argc, char** argv) {
  using namespace swactor;
  using namespace swactor::cli;
  using namespace std::literals;
  // `certs` contacts no node, and has its own options.
  int command_index = argc > 1 && argv[1] == "--json"sv ? 2 : 1;
  if (argc > command_index && argv[command_index] == "certs"sv)
    return certs_main(argc - command_index, argv + command_index,
                      command_index == 2);
  global_settings settings;
  command_line parser{.program = "swactorctl",
                      .synopsis = synopsis,
                      .positional_arguments =
                        &settings.arguments.positional_arguments};
  add_general_options(parser.visible_options, settings);
  add_child_options(parser.visible_options, settings.arguments.child);
  if (auto code = parser.parse(argc, argv))
    return *code;
  try {
    return run_command_line(parser, settings);
  } catch (const util::error_exception& error) {
    return parser.fail(exit_code::usage, error.what());
  }
}
