#pragma once

#include "node/command_router.hpp"
#include "node/event_history.hpp"
#include "node/name_registrar.hpp"
#include "node/name_watchers.hpp"
#include "node/node_actor.hpp"
#include "node/registry_inbox.hpp"
#include "worker/registry_replica.hpp"

namespace swactor::node_impl {

/// Maintains this node's replica of the cluster's names, and handles the
/// messages of the public API. Commands for the leader share the replica's
/// session, so `command_router` runs inside this actor too.
class registry_actor : public node_actor,
                       public registry_inbox,
                       private worker::registry_replica::effects {
public:
  registry_actor(caf::actor_config& config,
                 std::shared_ptr<node_context> context);

  const char* name() const override {
    return "swactor.registry";
  }

private:
  // registry_inbox
  void set_leader(const std::string& leader,
                  const std::string& no_leader_reason) override;
  void shut_down() override;
  void on_link_up(const std::string& node_name) override;
  void on_link_down(const std::string& node_name) override;
  void sync_names(inbox_ref<host_inbox> host, uint32_t slot,
                  fencing_token token) override;
  void publish_name(const std::string& name,
                    const std::optional<protocol::name_entry>& entry) override;
  void publish_event(const event& local_event) override;

  // node_actor
  caf::message_handler get_extra_handlers() override;
  void on_packet(const std::string& sender_name, topic packet_topic,
                 const std::string& bytes, time_point now) override;
  time_point advance_state(time_point now) override;

  // worker::registry_replica::effects
  void send(std::string bytes) override;
  void on_name_changed(const std::string& name,
                       const protocol::name_entry* entry) override;
  void on_event(const event& remote_event) override;
  void revoke_keys(const std::vector<std::string>& fingerprints) override;

  void look_up_name(const std::string& name, const runtime::responder& respond);

  /// Reports a renewed key to the leader. Returns the time of the next check.
  time_point report_key(time_point now);

  worker::registry_replica replica_;
  event_history history_;
  command_router router_{*this, replica_, history_};
  name_registrar registrar_{*this, replica_, router_};
  name_watchers watchers_{*this};
  remote_endpoint leader_;
  /// The last frame that was not from the known leader. A new leader's first
  /// frame can overtake `set_leader`, whose source is another connection.
  std::optional<std::pair<remote_endpoint, std::string>> early_frame_;
  bool has_joined_ = false;
  time_point next_key_report_{};
};

} // namespace swactor::node_impl
