#include "simulation/engine/link_table.hpp"

#include "simulation/engine/simulated_cluster.hpp"

namespace swactor::sim {

link_table::link_table(node_process& owner, std::vector<address> seeds)
  : process_(owner),
    cluster_(owner.cluster),
    own_index_(owner.node.index),
    seeds_(std::move(seeds)) {}

void link_table::poll_link(simulated_node& other) {
  auto& connection = links_[other.index];
  auto& rng = cluster_.rng;
  auto* peer = other.process;
  bool can_receive = peer != nullptr && peer->is_running()
                     && !peer->is_stalled()
                     && !other.blocked_destinations[own_index_];
  bool can_send = !process_.node.blocked_destinations[other.index];
  if (connection.peer == nullptr) {
    if (!can_receive || !can_send || rng.next_chance(50))
      return;
    // Each end sees the other's handshake, even if it rejects the handshake.
    auto affiliations = {classify_peer(*peer),
                         peer->links.classify_peer(process_)};
    if (!std::ranges::contains(affiliations,
                               coordination::affiliation::other_cluster)) {
      auto id = static_cast<uint32_t>(rng.next());
      open_link(*peer, id);
      peer->dispatch([this, peer, id] { peer->links.open_link(process_, id); });
    }
    return;
  }
  if (can_receive && !rng.next_chance(cluster_.fault_rates.loss_percent)) {
    if (peer == connection.peer
        && peer->links.links_[own_index_].id == connection.id) {
      record_heartbeat(connection);
      // Identities rarely change, and classifying at every tick is slow.
      if (!connection.is_admitted || rng.next_chance(20))
        check_affiliation(other.index);
      return;
    }
    // The other end has closed the connection, and responds with a reset.
    if (can_send && rng.next_chance(50))
      return close_link(other.index);
  }
  auto idle_time = process_.now() - connection.last_receive_time;
  if (idle_time > cluster_.timers.lease * 3 / 2) {
    close_link(other.index);
  } else if (idle_time > cluster_.timers.lease / 2
             && !std::exchange(connection.is_suspected, true)) {
    cluster_.trace(process_.get_name(), "suspects {}", other.name);
    process_.lifecycle.on_peer_suspected(other.name, true);
  }
}

coordination::affiliation link_table::classify_peer(const node_process& peer) {
  if (process_.lifecycle.get_coordinator() == nullptr)
    return coordination::affiliation::unknown;
  return process_.coordinator.classify_peer(
    peer.self, peer.coordinator.get_cluster_identity(),
    std::ranges::contains(seeds_, peer.self.address), process_.now());
}

void link_table::check_affiliation(size_t peer_index) {
  auto& connection = links_[peer_index];
  auto affiliation = classify_peer(*connection.peer);
  if (affiliation == coordination::affiliation::other_cluster)
    close_link(peer_index);
  else if (affiliation == coordination::affiliation::same_cluster
           && !std::exchange(connection.is_admitted, true))
    process_.lifecycle.on_peer_linked(connection.peer->get_name());
}

void link_table::open_link(node_process& peer, uint32_t id) {
  close_link(peer.node.index);
  cluster_.trace(process_.get_name(), "is linked to {}", peer.get_name());
  links_[peer.node.index] = {
    .peer = &peer, .id = id, .last_receive_time = process_.now()};
  process_.lifecycle.on_peer_connected(peer.self, process_.now());
  check_affiliation(peer.node.index);
}

void link_table::close_link(size_t peer_index) {
  if (std::exchange(links_[peer_index], {}).peer == nullptr)
    return;
  const auto& peer_name = cluster_.nodes[peer_index].name;
  cluster_.trace(process_.get_name(), "has no link to {}", peer_name);
  process_.lifecycle.on_peer_disconnected(peer_name, process_.now());
}

void link_table::notify_peers_of_exit() {
  for (const auto& connection : links_) {
    auto* peer = connection.peer;
    if (peer == nullptr || process_.node.blocked_destinations[peer->node.index])
      continue;
    peer->post([peer, index = own_index_, id = connection.id] {
      if (peer->links.links_[index].id == id)
        peer->links.close_link(index);
    });
  }
}

void link_table::record_heartbeat(link& connection) {
  connection.last_receive_time = process_.now();
  if (std::exchange(connection.is_suspected, false))
    process_.lifecycle.on_peer_suspected(connection.peer->get_name(), false);
}

void link_table::transmit(size_t peer_index, channel kind, std::string bytes) {
  if (peer_index == own_index_)
    return receive(peer_index, 0, kind, std::move(bytes));
  const auto& connection = links_[peer_index];
  auto& rng = cluster_.rng;
  const auto& rates = cluster_.fault_rates;
  bool is_caf_blocked =
    kind != channel::coordination
    && (!connection.is_admitted || process_.middleman.is_stalled());
  if (connection.peer == nullptr || is_caf_blocked
      || process_.node.blocked_destinations[peer_index]
      || rng.next_chance(rates.loss_percent))
    return;
  auto schedule_delivery = [&](duration max_delay, std::string packet) {
    auto deliver = [peer = connection.peer, index = own_index_,
                    id = connection.id, kind,
                    packet = std::move(packet)]() mutable {
      peer->links.receive(index, id, kind, std::move(packet));
    };
    cluster_.schedule_after(
      rng.next_duration(max_delay),
      [peer = connection.peer, deliver = std::move(deliver)]() mutable {
        peer->dispatch(std::move(deliver));
      });
  };
  if (rng.next_chance(rates.duplication_percent))
    schedule_delivery(cluster_.timers.lease * 2, bytes);
  schedule_delivery(rng.next_chance(rates.delay_percent) ? cluster_.timers.lease
                                                         : rates.latency,
                    std::move(bytes));
}

void link_table::receive(size_t sender_index, uint32_t id, channel kind,
                         std::string bytes) {
  if (sender_index != own_index_) {
    auto& connection = links_[sender_index];
    if (connection.peer == nullptr || connection.id != id)
      return;
    if (kind == channel::coordination)
      record_heartbeat(connection);
    else if (!connection.is_admitted || process_.middleman.is_stalled())
      return;
  }
  const auto& sender = cluster_.nodes[sender_index].name;
  switch (kind) {
    case channel::coordination:
      if (process_.lifecycle.get_coordinator() != nullptr)
        process_.coordinator.on_message(sender, bytes, process_.now());
      return;
    case channel::to_host:
      return process_.host.post([this, sender_index, bytes = std::move(bytes)] {
        process_.host.receive(sender_index, bytes);
      });
    case channel::to_registry:
      return process_.registry.post(
        [this, sender_index, bytes = std::move(bytes)] {
          process_.registry.receive(sender_index, bytes);
        });
    default:
      auto session = kind == channel::from_host
                       ? controller::session_kind::host
                       : controller::session_kind::registry;
      process_.leader.post_if_leader(
        [this, &sender, session, bytes = std::move(bytes)](auto& machine) {
          machine.on_frame(sender, session, bytes, process_.now());
        });
  }
}

} // namespace swactor::sim
