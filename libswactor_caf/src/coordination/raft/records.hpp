#pragma once

// The records of a voter's log file.

#include "swactor/address.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

namespace swactor::coordination::raft {

/// An index in the replicated log. The first entry has index 1.
using log_index = uint64_t;

/// A Raft term. A leader's term is its epoch.
using term_number = uint64_t;

/// Messages with a larger term or index are ignored, so that neither overflows.
inline constexpr uint64_t max_term_or_index = uint64_t{1} << 62;

/// A random number that identifies one instance of a node's data. A vote
/// belongs to the disk id and not to the node name, because a wiped node has
/// lost its hard state.
enum class disk_id : uint64_t {};

/// Identifies one bootstrap or recovery of a cluster.
struct cluster_id {
  /// The wall time of the bootstrap or recovery. Terms, lease ids and fencing
  /// tokens start from this value, and so exceed those of earlier clusters.
  uint64_t timestamp_us = 0;
  uint64_t nonce = 0;

  explicit operator bool() const {
    return timestamp_us != 0;
  }

  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the implied 0 for null.
  auto operator<=>(const cluster_id&) const = default;

  SWACTOR_FIELDS(timestamp_us, nonce)
};

struct voter_id {
  std::string name;
  swactor::address address;
  disk_id disk{};

  SWACTOR_FIELDS(name, address, disk)
};

using voter_list = std::vector<voter_id>;

inline bool contains_disk(const voter_list& voters, disk_id disk) {
  return std::ranges::contains(voters, disk, &voter_id::disk);
}

inline const voter_id* find_voter(const voter_list& voters,
                                  std::string_view name) {
  auto iter = std::ranges::find(voters, name, &voter_id::name);
  return iter == voters.end() ? nullptr : &*iter;
}

/// Returns whether more than half of `voters` satisfy `predicate`.
template <class Predicate>
bool has_majority(const voter_list& voters, Predicate predicate) {
  return std::ranges::count_if(voters, predicate) * 2 > std::ssize(voters);
}

/// Identifies the owner of the log. Always the first record.
struct identity_record {
  std::string cluster_name;
  std::string node_name;
  disk_id disk{};
  /// Zero until the node stores a cluster's data.
  cluster_id cluster;

  SWACTOR_FIELDS(cluster_name, node_name, disk, cluster)
};

/// The latest term that a voter knows, and its vote in that term.
struct hard_state {
  term_number term = 0;
  disk_id vote{};

  bool operator==(const hard_state&) const = default;

  SWACTOR_FIELDS(term, vote)
};

/// Replaces all entries up to `index`.
struct snapshot {
  log_index index = 0;
  term_number term = 0;
  voter_list voters;
  /// The store and the leases, as `encoded_state.hpp` describes them.
  std::string state;

  SWACTOR_FIELDS(index, term, voters, state)
};

struct log_entry {
  term_number term = 0;
  /// An encoded `command`. Empty in a no-op and in a voter change.
  std::string command;
  /// If not empty, the voters from this entry on, even before it commits.
  voter_list voters;

  SWACTOR_FIELDS(term, command, voters)
};

/// Replaces the entry at `index`, and truncates all later entries.
struct indexed_entry {
  log_index index = 0;
  log_entry entry;

  SWACTOR_FIELDS(index, entry)
};

/// The clusters that this one was recovered from, oldest first. Only the log of
/// a recovered cluster has this record.
struct recovery_history {
  static constexpr size_t max_origins = 16;

  std::vector<cluster_id> origins;

  SWACTOR_FIELDS(origins)
};

using record = std::variant<identity_record, hard_state, snapshot,
                            indexed_entry, recovery_history>;

/// Snapshots and entries are immutable, so that other threads can read them.
using snapshot_ptr = std::shared_ptr<const snapshot>;
using entry_ptr = std::shared_ptr<const log_entry>;

/// A snapshot, and the entries that follow it up to some index.
struct log_prefix {
  snapshot_ptr base = std::make_shared<snapshot>();
  std::vector<entry_ptr> entries{};
};

} // namespace swactor::coordination::raft
