#pragma once

#include "caf_compat/core.hpp"
#include "caf_compat/io/middleman.hpp"
#include "coordination/coordinator.hpp"
#include "node/node_context.hpp"
#include "util/request_table.hpp"

namespace swactor::node_impl {

/// The session that a packet belongs to. The values are part of the wire
/// format: append only.
enum class topic : uint8_t { host, registry };

/// The base class of a node's actors. Each has a thread of its own, so that the
/// node keeps its lease and responds while children occupy all of CAF's
/// workers.
class node_actor : public runtime::state_machine_actor {
public:
  using response_handler = std::function<void(caf::expected<caf::message>)>;

  node_actor(caf::actor_config& config, std::shared_ptr<node_context> context,
             worker::node_component part)
    : state_machine_actor(config), node(std::move(context)) {
    activity_ = &node->health.get_activity(part);
  }

  // For the components that run inside an actor.
  using state_machine_actor::make_responder;
  using state_machine_actor::monitor_actor;
  using state_machine_actor::schedule_advance;
  using state_machine_actor::send_message;

  /// Calls `on_response` inside this actor, exactly once. Unlike CAF's own
  /// requests, the request fails as soon as the link to `peer_name` is lost.
  void send_request(const handle& receiver, caf::message content,
                    duration timeout, response_handler on_response,
                    std::string peer_name = {});

  const std::shared_ptr<node_context> node;

protected:
  /// The actor at the other end of a session, which may outlast one link.
  struct remote_endpoint {
    coordination::member member;
    handle actor;
  };

  peer_locality get_peer_locality(const std::string& node_name) const noexcept {
    return node_name == node->self.name ? peer_locality::in_this_process
                                        : peer_locality::remote;
  }

  /// Returns the sender of the current packet, which is on node `node_name`.
  remote_endpoint get_sender_endpoint(const std::string& node_name);

  void send_packet(const handle& receiver, topic packet_topic,
                   std::string bytes);

  /// First replaces `receiver.actor`, if that proxy belongs to a closed link.
  void send_packet(remote_endpoint& receiver, topic packet_topic,
                   std::string bytes);

  /// Handles a packet from the linked node `sender_name`.
  /// @throws error_exception if `bytes` is malformed.
  virtual void on_packet(const std::string& sender_name, topic packet_topic,
                         const std::string& bytes, time_point now) = 0;

  /// Has the contract of `state_machine_actor::advance`.
  virtual time_point advance_state(time_point now) = 0;

  virtual caf::message_handler get_extra_handlers() {
    return {};
  }

  /// Tells the watchdog that one message, such as a status or an inventory, may
  /// take CPU time in proportion to `child_count`.
  void set_child_count(size_t child_count) {
    constexpr duration time_per_child = std::chrono::microseconds{100};
    activity_->set_cpu_allowance(time_per_child * child_count);
  }

  /// Fails the pending requests that use the link to `peer_name`.
  void fail_requests_to(const std::string& peer_name);

  /// Fails all pending requests, and quits.
  void quit_actor();

private:
  struct pending_request {
    response_handler on_response;
    duration timeout;
    std::string peer_name;
  };

  caf::message_handler get_handlers() final;
  time_point advance(time_point now) final;

  /// An exit message from another actor must not end a part of the node.
  void on_exit_request(const caf::error&) override {}

  void complete_request(uint64_t id, caf::expected<caf::message> response);

  /// The sender of all requests, which posts each response to this actor.
  handle requester_;
  util::request_table<pending_request> requests_;
  bool has_quit_ = false;
};

/// Returns the host of the node that publishes `link`, or null unless `link` is
/// a link actor in this process. CAF's spawn server calls this function.
handle find_local_host(const handle& link);

} // namespace swactor::node_impl
