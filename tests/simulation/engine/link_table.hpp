#pragma once

#include "coordination/coordinator.hpp"

#include <array>

namespace swactor::sim {

class node_process;
class simulated_cluster;
struct simulated_node;

inline constexpr size_t max_node_count = 11;

/// Selects the recipient of a packet within a process.
enum class channel : uint8_t {
  coordination,
  to_host,
  to_registry,
  from_host,
  from_registry,
};

/// The connections of one process, by peer index. Heartbeats are not sent:
/// `poll_link` computes their effect at each tick.
class link_table {
public:
  link_table(node_process& owner, std::vector<address> seeds);

  /// Connects to `other`, or runs the failure detector of the existing link.
  void poll_link(simulated_node& other);

  /// Sends a packet, or drops it if there is no link.
  void transmit(size_t peer_index, channel kind, std::string bytes);

  /// Closes a link at this end only.
  void close_link(size_t peer_index);

  /// Makes each reachable peer close its end of the link.
  void notify_peers_of_exit();

private:
  /// One end of a connection.
  struct link {
    /// Null while disconnected.
    node_process* peer = nullptr;
    /// Equal at both ends of a connection.
    uint32_t id = 0;
    bool is_suspected = false;
    /// Whether CAF connects the two nodes too.
    bool is_admitted = false;
    time_point last_receive_time{};
  };

  void open_link(node_process& peer, uint32_t id);
  void record_heartbeat(link& connection);
  coordination::affiliation classify_peer(const node_process& peer);
  void check_affiliation(size_t peer_index);
  void receive(size_t sender_index, uint32_t id, channel kind,
               std::string bytes);

  node_process& process_;
  simulated_cluster& cluster_;
  size_t own_index_;
  std::vector<address> seeds_;
  std::array<link, max_node_count> links_;
};

} // namespace swactor::sim
