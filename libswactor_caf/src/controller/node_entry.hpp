#pragma once

#include "controller/registry_feed.hpp"
#include "coordination/coordinator.hpp"
#include "placement/scheduler.hpp"
#include "protocol/messages.hpp"
#include "protocol/reliable_channel.hpp"

#include <map>

namespace swactor::controller {

/// Identifies the request that a response belongs to.
struct reply_address {
  std::string node;
  protocol::session_id session;
  uint64_t request_id;
  /// Whether the request arrived during a store error, and so wrote nothing.
  bool skips_commit = false;
};

/// The session with a node's host. `channel` is set while the node has a lease.
struct host_session {
  std::optional<protocol::reliable_channel> channel;
  /// The commands since the last flush of the `commit_queue`.
  protocol::chunk_writer<protocol::host_command> commands;
  /// The inventory batches so far, and the arrival time of the first.
  protocol::inventory partial_inventory;
  time_point first_inventory_time = never;
};

/// The session with a node's registry. `channel` is set while the node is
/// reachable.
struct registry_session {
  std::optional<protocol::reliable_channel> channel;
  registry_feed feed;
  std::vector<protocol::leader_to_registry_message> responses;
  /// The responses that wait for the end of a store error.
  std::vector<protocol::leader_to_registry_message> blocked_responses;
  /// Is sent before `responses`, and does not wait for a snapshot.
  std::optional<protocol::revocation_update> revocations;
  /// See `protocol::key_report`. Empty without TLS.
  std::string key_fingerprint;
};

class node_child_state {
public:
  const auto& get_instances() const noexcept {
    return instances_;
  }

private:
  friend class child_reconciler;

  std::map<fencing_token, supervision::child_id> instances_;
  /// The reservations of superseded instances that may still run.
  std::map<fencing_token, placement::reservation> orphaned_reservations_;
};

class node_name_state {
public:
  /// Tells whether the registry's snapshot has arrived in the latest session.
  bool has_snapshot() const noexcept {
    return has_snapshot_;
  }

private:
  friend class name_service;

  std::vector<protocol::name_entry> partial_snapshot_;
  bool has_snapshot_ = false;
  /// Counts the node's claims and the names in its node-scoped trees.
  size_t name_count_ = 0;
};

class node_drain_state {
  friend class drain_controller;

  /// The `drain` requests that wait until the node is empty.
  std::vector<reply_address> requests_;
  /// When the node's temporary children are stopped.
  time_point deadline_ = never;
  bool needs_ack_ = false;
};

class node_takeover_state {
  friend class takeover;

  /// The host's reports from before the end of the takeover.
  std::vector<protocol::host_report> deferred_reports_;
};

/// The leader's state for one node. `node_table` maintains the membership and
/// opens the sessions; each `node_*_state` is private to one other component.
struct node_entry : placement::candidate_node {
  bool is_down() const noexcept {
    return !is_reachable && !lease;
  }

  /// The incarnation that is reachable, or was last.
  coordination::member member;
  bool is_reachable = false;
  time_point down_since{};
  /// Set by `forget`, until the node returns or no child refers to it.
  bool is_forgotten = false;
  std::optional<coordination::lease> lease;
  /// Set once the host has reported under `lease`.
  std::optional<protocol::advertisement> advertisement;

  host_session host;
  registry_session registry;

  node_child_state children;
  node_name_state names;
  node_drain_state drain;
  node_takeover_state takeover;
};

} // namespace swactor::controller
