#pragma once

// The events that a node's lifecycle sends to its leader during an epoch.

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "swactor/voter_status.hpp"
#include "util/error.hpp"

#include <variant>

namespace swactor::controller {

class cluster_controller;

/// A peer has a CAF connection to this node, and is responsive.
struct peer_reachable {
  coordination::member peer;
};

struct peer_suspected {
  std::string name;
};

struct lease_started {
  coordination::lease lease;
};

struct lease_ended {
  coordination::lease_id id{};
};

struct voters_changed {
  std::vector<voter_status> voters;
};

/// The oldest outstanding write is durable.
struct write_committed {};

/// The store has no space for writes, or has recovered if `cause` is empty.
struct store_error_changed {
  util::error cause;
};

using leader_input =
  std::variant<peer_reachable, peer_suspected, lease_started, lease_ended,
               voters_changed, write_committed, store_error_changed>;

/// The initial state of a new leader.
struct election_result {
  coordination::leader_snapshot snapshot;
  /// The leader applies these before its first `advance`.
  std::vector<leader_input> inputs;
};

void apply_input(cluster_controller& leader, const leader_input& input,
                 time_point now);

} // namespace swactor::controller
