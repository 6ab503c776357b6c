#pragma once

// The messages between Raft coordinators. Any message may be lost, delayed or
// duplicated.

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "coordination/raft/records.hpp"
#include "swactor/enum_names.hpp"
#include "util/ids.hpp"

namespace swactor::coordination::raft {

// -- Raft ---------------------------------------------------------------------

struct vote_request {
  term_number term = 0;
  log_index last_log_index = 0;
  term_number last_log_term = 0;
  /// Asks whether the vote would be granted, and changes no term (section 9.6).
  bool is_pre_vote = false;
  /// The sender has received a `timeout_now` from the leader.
  bool is_transfer = false;

  SWACTOR_FIELDS(term, last_log_index, last_log_term, is_pre_vote, is_transfer)
};

struct vote_reply {
  /// The request's term if granted, otherwise the voter's term.
  term_number term = 0;
  bool is_pre_vote = false;
  bool is_granted = false;

  SWACTOR_FIELDS(term, is_pre_vote, is_granted)
};

/// AppendEntries. A request without entries is a heartbeat.
struct append_request {
  term_number term = 0;
  /// Numbers the leader's requests to all followers within one term.
  uint64_t sequence = 0;
  log_index prev_log_index = 0;
  term_number prev_log_term = 0;
  log_index commit_index = 0;
  std::vector<log_entry> entries;

  SWACTOR_FIELDS(term, sequence, prev_log_index, prev_log_term, commit_index,
                 entries)
};

/// InstallSnapshot, for one chunk.
struct snapshot_request {
  term_number term = 0;
  uint64_t sequence = 0;
  /// The snapshot, with only the bytes of its state that start at `offset`.
  snapshot chunk;
  uint64_t offset = 0;
  bool is_last = false;

  SWACTOR_FIELDS(term, sequence, chunk, offset, is_last)
};

/// The immediate reply to an `append_request` or a `snapshot_request`. The
/// follower sends another reply after each disk write.
struct append_reply {
  term_number term = 0;
  /// The request's sequence number, or 0 after a disk write.
  uint64_t sequence = 0;
  /// The index of the next entry that the follower expects.
  log_index next_index = 0;
  /// The follower's disk has the leader's log up to this index.
  log_index match_index = 0;
  /// The index of the incoming snapshot, and the number of bytes received.
  log_index snapshot_index = 0;
  uint64_t snapshot_offset = 0;

  SWACTOR_FIELDS(term, sequence, next_index, match_index, snapshot_index,
                 snapshot_offset)
};

/// The leader has stepped down, and the receiver starts an election at once.
struct timeout_now {
  term_number term = 0;

  SWACTOR_FIELDS(term)
};

using raft_message = std::variant<vote_request, vote_reply, append_request,
                                  snapshot_request, append_reply, timeout_now>;

// -- discovery and bootstrap --------------------------------------------------

/// Sent to every peer with the same cluster name, even if its cluster id
/// differs. Contains no state and no addresses.
struct cluster_identity {
  /// Zero while the node is in no cluster.
  cluster_id id;
  /// The clusters that `id` was recovered from.
  std::vector<cluster_id> origins;
  bool has_leader = false;
  /// Empty unless the node is a voter: a hash of each voter's name and address.
  std::vector<uint32_t> voter_hashes;

  SWACTOR_FIELDS(id, origins, has_leader, voter_hashes)
};

/// Sent on each new connection. The leader broadcasts it periodically, and so
/// do the voters while they have no leader.
struct announcement {
  /// The last term in which this incarnation of the sender was the leader.
  term_number leader_term = 0;
  bool is_leader = false;
  voter_list voters;
  log_index voters_index = 0;
  /// The sender's `cluster.voters`, sorted.
  std::vector<address> bootstrap_voters;
  cluster_identity identity;

  SWACTOR_FIELDS(leader_term, is_leader, voters, voters_index, bootstrap_voters,
                 identity)
};

/// The bootstrap initiator asks an empty voter to persist its disk id. The
/// voter then returns the message with `is_ack` set.
struct bootstrap_request {
  util::incarnation initiator{};
  bool is_ack = false;

  SWACTOR_FIELDS(initiator, is_ack)
};

// -- leases -------------------------------------------------------------------

struct lease_request {
  /// Only the leader of this term replies.
  term_number term = 0;
  /// Numbers the leases that this incarnation has requested. A request releases
  /// the leases of all earlier attempts.
  uint64_t attempt = 0;
  /// The lease to renew, or zero to acquire one.
  lease_id id{};
  /// Zero if the request only releases earlier leases.
  duration length{};
  /// On the holder's clock.
  duration send_time{};

  SWACTOR_FIELDS(term, attempt, id, length, send_time)
};

enum class lease_status : uint8_t { granted, refused, released, name_taken };

constexpr auto enum_names(lease_status) {
  return detail::make_enum_names("granted", "refused", "released",
                                 "name_taken");
}

struct lease_reply {
  util::incarnation holder{};
  lease_request request;
  lease_status status{};
  lease_id id{};

  SWACTOR_FIELDS(holder, request, status, id)
};

// -- the envelope -------------------------------------------------------------

using message = std::variant<raft_message, announcement, bootstrap_request,
                             lease_request, lease_reply>;

struct envelope {
  util::incarnation sender{};
  /// The cluster that the sender is in, if any.
  cluster_id cluster;
  disk_id from{};
  /// A node with another disk id ignores a `raft_message`.
  disk_id to{};
  message body;

  SWACTOR_FIELDS(sender, cluster, from, to, body)
};

} // namespace swactor::coordination::raft
