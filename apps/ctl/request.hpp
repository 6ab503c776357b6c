#pragma once

#include "protocol/messages.hpp"

namespace swactor::cli {

/// The unparsed values of the options of `add`.
struct child_flags {
  std::string type{};
  std::vector<std::string> args{};
  std::string restart{};
  std::string max_restarts{};
  std::string shutdown{};
  std::string failover{};
  std::vector<std::string> requirements{};
  std::vector<std::string> preferences{};
  std::vector<std::string> resources{};
  std::string replicas{};
  std::string spread{};
  std::string max_per_node{};

  bool operator==(const child_flags&) const = default;
};

/// The positional arguments and the command-specific options.
struct command_arguments {
  std::vector<std::string> positional_arguments;
  child_flags child;
  bool is_watch = false;
  bool is_follow = false;
  bool is_dry_run = false;
};

/// A request that has succeeded, so that `result` has a value.
template <class Request>
struct completed : Request {
  protocol::result_of<Request> result;
};

template <class... Requests>
struct request_list {
  using any_request = std::variant<Requests...>;
  using any_completed = std::variant<completed<Requests>...>;
};

/// The requests that `swactorctl` sends.
using supported_requests = request_list<
  protocol::status_request, protocol::events_request, protocol::explain_request,
  protocol::whereis_request, protocol::call_request, protocol::kill_request,
  protocol::add_request, protocol::remove_request, protocol::stop_request,
  protocol::start_request, protocol::apply_request, protocol::drain_request,
  protocol::undrain_request, protocol::forget_request,
  protocol::change_voter_request, protocol::revoke_request>;

/// A command for a node, and the context that formatting its result needs.
struct request {
  supported_requests::any_request command;
  /// Whether to show only the voters of a status.
  bool shows_only_voters = false;
  /// The node-scoped trees of the file, which `apply` skips.
  std::vector<std::string> skipped_trees{};
  /// The certificate file of `revoke`.
  std::string certificate_file{};
};

inline constexpr std::string_view skipped_tree_reason =
  "a tree with scope = \"node\" follows its node's file at that node's start";

/// @throws error_exception for an invalid command line or input file.
request make_request(const command_arguments& arguments);

} // namespace swactor::cli
