#include "node/leader_actor.hpp"

#include "node/coordination_inbox.hpp"
#include "node/host_inbox.hpp"
#include "util/error.hpp"

namespace swactor::node_impl {

leader_actor::leader_actor(caf::actor_config& config,
                           std::shared_ptr<node_context> context)
  : node_actor(config, std::move(context), worker::node_component::leader) {}

void leader_actor::start_epoch(controller::election_result result) try {
  epoch_ = result.snapshot.epoch;
  controller::cluster_controller::settings settings{
    node->self, node->timers, node->make_cluster_validation_context()};
  settings.seed =
    static_cast<uint32_t>(std::to_underlying(node->self.incarnation));
  settings.rank = node->options.rank;
  if (node->config.cluster)
    settings.max_starts = node->config.cluster->max_starts;
  if (node->is_single_node())
    settings.single_node_trees = node->tree_definitions;
  controller_.emplace(
    static_cast<controller::cluster_controller::effects&>(*this),
    std::move(settings), std::move(result.snapshot), boot_clock::now());
  for (const auto& input : result.inputs)
    on_input(input);
} catch (...) {
  controller_.reset();
  util::error cause{errc::storage, "cannot take over the cluster's trees: {}",
                    util::get_current_exception_message()};
  node->post(&coordination_inbox::on_failure, cause);
}

void leader_actor::on_input(const controller::leader_input& input) {
  if (!controller_)
    return;
  if (const auto* reachable = std::get_if<controller::peer_reachable>(&input)) {
    // A handle does not outlive its link.
    fail_requests_to(reachable->peer.name);
    hosts_.erase(reachable->peer.name);
  }
  controller::apply_input(*controller_, input, boot_clock::now());
}

void leader_actor::end_epoch() {
  set_spin_wait(peer_locality::none);
  for (const auto& [name, host] : hosts_)
    fail_requests_to(name);
  hosts_.clear();
  controller_.reset();
}

void leader_actor::shut_down() {
  end_epoch();
  quit_actor();
}

void leader_actor::on_packet(const std::string& sender_name, topic packet_topic,
                             const std::string& bytes, time_point now) {
  if (!controller_)
    return;
  if (packet_topic == topic::host) {
    hosts_[sender_name].actor = current_sender();
    set_spin_wait(get_peer_locality(sender_name));
  }
  controller_->on_frame(sender_name,
                        packet_topic == topic::host
                          ? controller::session_kind::host
                          : controller::session_kind::registry,
                        bytes, now);
}

time_point leader_actor::advance_state(time_point now) {
  if (!controller_)
    return never;
  controller_->advance(now);
  return controller_->get_next_deadline();
}

void leader_actor::send(const std::string& node_name,
                        controller::session_kind session, std::string bytes) {
  auto peer = node->peers.find(node_name);
  if (!peer)
    return;
  if (session == controller::session_kind::registry)
    return send_packet(peer->registry, topic::registry, std::move(bytes));
  auto& host = hosts_[node_name];
  if (!host.actor && peer->link->node() == system().node())
    host.actor = find_local_host(peer->link);
  if (host.actor && !caf_compat::has_exited(host.actor))
    return send_packet(host.actor, topic::host, std::move(bytes));
  // A remote spawn needs a free CAF worker on the peer. The link actor does
  // not, and forwards the frame to the host.
  send_packet(peer->link, topic::host, bytes);
  host.last_frame = std::move(bytes);
  if (!std::exchange(host.is_spawning, true))
    spawn_host(*peer);
}

void leader_actor::spawn_host(const linked_peer& peer) {
  auto [spawner, request] = caf_compat::make_remote_spawn_request(
    system(), peer.link->node(), host_spawn_name, peer.link);
  auto on_spawned = [this, name = peer.member.name](auto response) {
    auto& host = hosts_[name];
    host.is_spawning = false; // After a failure, the next frame retries.
    if (response && response->template match_elements<handle>()) {
      host.actor = response->template get_as<handle>(0);
      send_packet(host.actor, topic::host, std::exchange(host.last_frame, {}));
    }
  };
  send_request(spawner, std::move(request), node->timers.get_renewal_interval(),
               on_spawned, peer.member.name);
}

void leader_actor::write(controller::store::change_list changes) {
  node->post(&coordination_inbox::write, epoch_, std::move(changes));
}

void leader_actor::on_event(const event& cluster_event) {
  if (node->env->log)
    runtime::log_event(node->env->log, cluster_event);
}

} // namespace swactor::node_impl
