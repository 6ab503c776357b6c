#pragma once

#include "controller/cluster_controller.hpp"
#include "coordination/ids.hpp"
#include "node/leader_inbox.hpp"
#include "node/node_actor.hpp"

namespace swactor::node_impl {

/// The supervisor of the cluster's trees while this node leads: it executes the
/// effects of a `cluster_controller`. The actor exists from the node's start,
/// so that a takeover creates no thread.
class leader_actor : public node_actor,
                     public leader_inbox,
                     private controller::cluster_controller::effects {
public:
  leader_actor(caf::actor_config& config,
               std::shared_ptr<node_context> context);

  const char* name() const override {
    return "swactor.cluster-supervisor";
  }

private:
  struct remote_host {
    /// Null until the remote spawn returns or the host sends a packet.
    handle actor;
    bool is_spawning = false;
    /// Resent once the remote spawn returns.
    std::string last_frame;
  };

  // leader_inbox
  void start_epoch(controller::election_result result) override;
  void on_input(const controller::leader_input& input) override;
  void end_epoch() override;
  void shut_down() override;

  // node_actor
  void on_packet(const std::string& sender_name, topic packet_topic,
                 const std::string& bytes, time_point now) override;
  time_point advance_state(time_point now) override;

  void spawn_host(const linked_peer& peer);

  // controller::cluster_controller::effects
  void send(const std::string& node_name, controller::session_kind session,
            std::string bytes) override;
  void write(controller::store::change_list changes) override;
  void on_event(const event& cluster_event) override;

  coordination::epoch epoch_{};
  /// Empty between epochs.
  std::optional<controller::cluster_controller> controller_;
  std::map<std::string, remote_host> hosts_;
};

} // namespace swactor::node_impl
