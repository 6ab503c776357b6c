#pragma once

#include "node/caf_link_manager.hpp"
#include "node/link_inbox.hpp"

namespace swactor::node_impl {

/// The actor that a node publishes. It maintains the CAF connections to the
/// other nodes, and forwards commands to the registry and host packets to the
/// host.
class link_actor : public node_actor, public link_inbox {
public:
  link_actor(caf::actor_config& config, std::shared_ptr<node_context> context,
             std::shared_ptr<net::dialer> dialer);

  const char* name() const override {
    return "swactor.link";
  }

private:
  // link_inbox
  void set_published_port(caf_compat::published_port_ptr port) override {
    published_port_ = std::move(port);
  }

  void add_peer(net::admitted_peer peer) override {
    links_.add_peer(std::move(peer));
  }

  void remove_peer(const std::string& peer_name) override {
    links_.remove_peer(peer_name);
  }

  void probe_middleman() override;
  void shut_down() override;

  // node_actor
  caf::message_handler get_extra_handlers() override;
  void on_packet(const std::string& sender_name, topic packet_topic,
                 const std::string& bytes, time_point now) override;
  time_point advance_state(time_point now) override;

  /// Returns the time of the next check.
  time_point close_plain_ports(time_point now);

  caf_link_manager links_;
  caf_compat::published_port_ptr published_port_;
  time_point next_port_check_{};
};

} // namespace swactor::node_impl
