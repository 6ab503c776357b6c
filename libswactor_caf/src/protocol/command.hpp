#pragma once

// The requests to a node, and their responses. A new request is a struct that
// is appended to `leader_command_or` or to `command`. The code then compiles
// only once the controller or the router handles the request.

#include "protocol/flat_spec.hpp"
#include "protocol/name_entry.hpp"
#include "swactor/cluster_status.hpp"
#include "util/error.hpp"

#include <expected>
#include <variant>

namespace swactor::protocol {

/// Makes the public `explanation` serializable.
struct placement_report : explanation {
  SWACTOR_FIELDS(child, nodes)
};

// -- requests that the leader executes ----------------------------------------

/// Does nothing, but its response follows all earlier name changes.
struct sync_request {
  using response = void;
  static constexpr auto verb = "sync";
  SWACTOR_FIELDS()
};

struct status_request {
  using response = cluster_status;
  static constexpr auto verb = "status";
  SWACTOR_FIELDS()
};

struct add_request {
  using response = child_status;
  static constexpr auto verb = "add";
  std::string supervisor;
  std::vector<flat_spec> spec;
  SWACTOR_FIELDS(supervisor, spec)
};

struct remove_request {
  using response = child_status;
  static constexpr auto verb = "remove";
  std::string name;
  SWACTOR_FIELDS(name)
};

struct stop_request {
  using response = child_status;
  static constexpr auto verb = "stop";
  std::string name;
  SWACTOR_FIELDS(name)
};

struct start_request {
  using response = child_status;
  static constexpr auto verb = "start";
  std::string name;
  SWACTOR_FIELDS(name)
};

struct kill_request {
  using response = child_status;
  static constexpr auto verb = "kill";
  std::string name;
  SWACTOR_FIELDS(name)
};

struct claim_request {
  using response = child_status;
  static constexpr auto verb = "claim";
  std::string name;
  actor_endpoint endpoint{};
  SWACTOR_FIELDS(name, endpoint)
};

struct release_request {
  using response = void;
  static constexpr auto verb = "release";
  std::string name;
  SWACTOR_FIELDS(name)
};

struct explain_request {
  using response = placement_report;
  static constexpr auto verb = "explain";
  std::string name;
  SWACTOR_FIELDS(name)
};

struct drain_request {
  using response = void;
  static constexpr auto verb = "drain";
  std::string node;
  SWACTOR_FIELDS(node)
};

struct undrain_request {
  using response = void;
  static constexpr auto verb = "undrain";
  std::string node;
  SWACTOR_FIELDS(node)
};

struct forget_request {
  using response = void;
  static constexpr auto verb = "forget";
  std::string node;
  SWACTOR_FIELDS(node)
};

struct apply_request {
  using response = std::vector<tree_change>;
  static constexpr auto verb = "apply";
  std::vector<flat_spec> roots;
  bool is_dry_run = false;
  SWACTOR_FIELDS(roots, is_dry_run)
};

struct revoke_request {
  using response = void;
  static constexpr auto verb = "revoke";
  std::string key_fingerprint;
  SWACTOR_FIELDS(key_fingerprint)
};

// -- requests that the receiving node's router executes -----------------------

struct whereis_request {
  using response = child_status;
  std::string name;
  SWACTOR_FIELDS(name)
};

struct call_request {
  using response = std::string;
  std::string name;
  std::string text;
  SWACTOR_FIELDS(name, text)
};

struct change_voter_request {
  using response = void;
  std::string node;
  bool is_added = false;
  bool is_forwarded = false;
  SWACTOR_FIELDS(node, is_added, is_forwarded)
};

/// Lists the events after `last_serial`, and waits up to `timeout` for one.
struct events_request {
  using response = std::vector<recorded_event>;
  uint64_t last_serial = 0;
  duration timeout{};
  SWACTOR_FIELDS(last_serial, timeout)
};

// -- type erasure -------------------------------------------------------------

template <class... Others>
using leader_command_or =
  std::variant<sync_request, status_request, add_request, remove_request,
               stop_request, start_request, kill_request, claim_request,
               release_request, explain_request, drain_request, undrain_request,
               forget_request, apply_request, revoke_request, Others...>;

using leader_command = leader_command_or<>;

using command = leader_command_or<whereis_request, call_request,
                                  change_voter_request, events_request>;

/// An error or any response. An empty error is the response `void`.
using command_result =
  std::variant<util::error, child_status, cluster_status, placement_report,
               std::string, std::vector<tree_change>,
               std::vector<recorded_event>>;

template <class Request>
using result_of = std::expected<typename Request::response, util::error>;

/// Returns the child, claim or node that `request` addresses, or "".
std::string_view get_target(const auto& request) {
  if constexpr (requires { request.name; })
    return request.name;
  else if constexpr (requires { request.supervisor; })
    return request.supervisor;
  else if constexpr (requires { request.node; })
    return request.node;
  else
    return {};
}

template <class Request>
command_result to_command_result(result_of<Request> result) {
  if (!result)
    return std::move(result).error();
  if constexpr (std::is_void_v<typename Request::response>)
    return {};
  else
    return *std::move(result);
}

/// Fails with `errc::bad_message` if `result` is a response of another type.
template <class Request>
result_of<Request> to_typed_result(command_result result) {
  using response = Request::response;
  auto* error = std::get_if<util::error>(&result);
  if (error != nullptr && *error)
    return std::unexpected{std::move(*error)};
  if constexpr (std::is_void_v<response>) {
    if (error != nullptr)
      return {};
  } else if (auto* value = std::get_if<response>(&result)) {
    return std::move(*value);
  }
  return std::unexpected{util::error{
    errc::bad_message, "the response's type does not match the request"}};
}

} // namespace swactor::protocol
