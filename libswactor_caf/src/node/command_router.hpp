#pragma once

#include "node/event_history.hpp"
#include "node/node_actor.hpp"
#include "protocol/messages.hpp"
#include "worker/registry_replica.hpp"

namespace swactor::node_impl {

/// Routes commands, from this process and from `swactorctl`, to their executor:
/// this node, the leader, or the node in a `name@node`. Runs inside the
/// registry actor.
class command_router {
public:
  using callback = worker::registry_replica::callback;

  /// How long a `call_request` waits for a child's response.
  static constexpr duration call_timeout = std::chrono::seconds{10};

  command_router(node_actor& owner, worker::registry_replica& replica,
                 event_history& history)
    : owner_(owner), node_(*owner.node), replica_(replica), history_(history) {}

  caf::message_handler get_handlers();

  /// Calls `on_result` with a `protocol::result_of<Request>`.
  template <class Request, class Callback>
  void send_to_leader(Request request, Callback on_result) {
    forward_to_leader(std::move(request), [on_result = std::move(on_result)](
                                            protocol::command_result&& result) {
      on_result(protocol::to_typed_result<Request>(std::move(result)));
    });
  }

  /// Calls `on_synced` once the replica has all changes so far, or the attempt
  /// to get them has failed.
  void sync_replica(std::function<void()> on_synced);

private:
  void execute(protocol::command command, callback on_result);

  /// Routes a request by the node in its target, and by default to the leader.
  template <std::convertible_to<protocol::leader_command> Request>
  void route_request(Request request, callback on_result);

  void add_child(const std::string& supervisor, const child_spec& spec);

  template <class Request>
  void execute_child_request(const std::string& name);

  void forward_to_leader(protocol::leader_command&& command,
                         callback on_result);
  void forward_to_node(const std::string& node_name,
                       const protocol::command& command, callback on_result);
  void send_to_node_supervisor(const std::string& name, caf::message request,
                               callback on_result);
  void change_voter(protocol::change_voter_request request, callback on_result);
  void report_status(std::function<void(cluster_status)> on_status);

  /// Calls `on_synced` once the entry of `name` is as current as it can be.
  void sync_name(const std::string& name, std::function<void()> on_synced);

  protocol::command_result locate_name(const std::string& name) const;
  void call_child(const protocol::call_request& request, callback on_result);

  node_actor& owner_;
  node_context& node_;
  worker::registry_replica& replica_;
  event_history& history_;
};

/// Decodes the response to a `command_atom` request.
protocol::command_result
decode_result(const caf::expected<caf::message>& response);

} // namespace swactor::node_impl
