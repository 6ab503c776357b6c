#pragma once

#include "coordination/raft/disk_write.hpp"
#include "coordination/raft/replicated_state.hpp"

namespace swactor::coordination::raft {

/// The result of replaying the records of a voter's log.
struct stored_log {
  /// Empty if there are no records.
  std::optional<identity_record> owner;
  std::vector<cluster_id> origins;
  hard_state term_and_vote;
  log_prefix content;
  /// The decoded part of `content.base->state`.
  replicated_state snapshot_state;
  /// The size of all records except the snapshot.
  size_t appended_bytes = 0;
};

/// Decodes and validates `records`.
/// @throws error_exception if `records` are malformed, or belong to another
///         cluster or node.
stored_log read_stored_log(std::vector<std::string> records,
                           const std::string& cluster_name,
                           const std::string& node_name);

struct recovery_settings {
  /// The address of the node that becomes the only voter.
  address own_address;
  duration lease{};
  uint64_t wall_time_us = 0;
  /// A random number for the new cluster id.
  uint64_t nonce = 0;
};

/// Returns the write that makes the owner of `stored` the only voter of a new
/// cluster with the same store. Returns `nullopt` if `stored` is the result of
/// such a write, and no node has run on it since.
/// @throws error_exception if `stored` holds no cluster's data.
std::optional<disk_write> force_new_cluster(const stored_log& stored,
                                            const recovery_settings& settings);

} // namespace swactor::coordination::raft
