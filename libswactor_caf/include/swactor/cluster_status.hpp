#pragma once

#include "swactor/enum_names.hpp"
#include "swactor/policy/capabilities.hpp"
#include "swactor/status.hpp"
#include "swactor/voter_status.hpp"

namespace swactor {

enum class node_state : uint8_t { up, draining, down };

constexpr auto enum_names(node_state) {
  return detail::make_enum_names("up", "draining", "down");
}

struct node_status {
  std::string name;
  swactor::address address;
  node_state state = node_state::down;
  /// Why it accepts no children; empty if it does.
  std::string reason{};
  /// Empty while there is no leader to ask.
  swactor::capabilities capabilities{};
  /// The number of supervised actors and tasks on the node.
  uint32_t load = 0;

  /// The resources that its children reserve.
  resource_map reserved{};

  SWACTOR_FIELDS(name, address, state, reason, capabilities, load, reserved)
};

/// The cluster as its leader sees it, or else as one node does.
struct cluster_status {
  /// Empty if there is none.
  std::string leader;
  /// Why this is only one node's view; empty if it is the leader's.
  std::string problem;
  std::vector<node_status> nodes;
  std::vector<voter_status> voters;
  tree_status trees;

  SWACTOR_FIELDS(leader, problem, nodes, voters, trees)
};

/// Whether one node could run a child.
struct node_fit {
  std::string node;
  bool fits = false;
  /// Why it does not fit, or else how it ranks, as a phrase that follows the
  /// node's name.
  std::string reason;

  SWACTOR_FIELDS(node, fits, reason)
};

struct explanation {
  child_status child;
  /// Those that fit come first, the best one first.
  std::vector<node_fit> nodes;
};

struct recorded_event {
  /// Counts a node's events, from 1.
  uint64_t serial = 0;
  /// When that node received it, in microseconds since 1970.
  uint64_t wall_time_us = 0;
  event what;

  SWACTOR_FIELDS(serial, wall_time_us, what)
};

/// A node's own health.
struct node_health {
  /// Empty if it knows of none.
  std::string leader;
  /// Whether it has received all names from that leader.
  bool is_current = false;
  bool has_lease = false;
  /// Whether it has been told to stop.
  bool is_leaving = false;
  /// Whether it has failed or stopped.
  bool has_ended = false;
  /// Why it has no leader, has stalled or has failed.
  std::string problem;
  /// Whether one of its own threads has stalled. It renews no lease meanwhile.
  bool is_stalled = false;
  /// The number of log lines dropped because the sink was too slow.
  uint64_t dropped_log_lines = 0;
};

} // namespace swactor
