#pragma once

// The payloads on a coordination connection. The dialling node sends the
// preamble and its handshake, the accepting node answers with its own, and the
// dialling node confirms with a heartbeat.

#include "coordination/coordinator.hpp"

namespace swactor::net {

/// The layout is the same in all protocol versions.
struct handshake {
  uint32_t protocol_version = 0;
  /// Why the sender closes the connection, or empty.
  std::string rejection;
  /// Whether a retry will be rejected too.
  bool is_final = false;
  /// An encoded `hello`.
  std::string body;

  SWACTOR_FIELDS(protocol_version, rejection, is_final, body)
};

struct hello {
  /// Empty for a single-node cluster.
  std::string cluster_name;
  coordination::member self;
  duration lease{};
  /// See `coordinator::get_cluster_identity`.
  std::string cluster_identity;
  /// A random number that the accepting node generates. The CAF connection
  /// between the two nodes must present it.
  uint64_t link_id = 0;

  SWACTOR_FIELDS(cluster_name, self, lease, cluster_identity, link_id)
};

struct heartbeat {
  std::string cluster_identity;
  /// Whether the sender classifies the receiver as a member of its cluster.
  bool is_same_cluster = false;
  /// Other nodes of the same cluster. Most heartbeats have none.
  std::vector<address> addresses;

  SWACTOR_FIELDS(cluster_identity, is_same_cluster, addresses)
};

} // namespace swactor::net
