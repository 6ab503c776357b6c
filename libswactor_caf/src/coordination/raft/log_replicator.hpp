#pragma once

#include "coordination/raft/raft_log.hpp"

#include <map>

namespace swactor::coordination::raft {

/// The leader's side of Raft for one term: log replication (section 3.5),
/// quorum checks and leadership transfer (section 3.10).
class log_replicator {
public:
  /// Appends the term's no-op entry.
  log_replicator(context& ctx, raft_log& log);

  /// Advances the commit index, and sends the entries that followers lack.
  void advance();

  void send_heartbeats() {
    replicate(/*is_heartbeat=*/true);
  }

  /// @pre `reply.term` is the current term.
  void on_append_reply(disk_id from, const append_reply& reply);

  // -- proposals --------------------------------------------------------------

  /// Appends an encoded `command`, and returns its index.
  log_index propose_command(std::string bytes);

  /// Appends a single-server membership change (section 4.1).
  /// @pre No other change is uncommitted, and `voters` adds or removes at most
  ///      one disk.
  void propose_voters(voter_list voters);

  /// Replicates the log to one non-voter (section 4.2.1), or to none.
  void set_learner(std::optional<voter_id> learner);

  // -- quorum checks: the heartbeat round of a read index (section 6.4) -------

  /// Returns the sequence number for `is_quorum_confirmed`. Concurrent checks
  /// share one heartbeat round.
  uint64_t request_quorum_check() {
    return quorum_check_sequence_ = last_sequence_ + 1;
  }

  /// Returns whether a majority has replied to a request at or after
  /// `sequence`. If so, no other leader was elected before the check began.
  bool is_quorum_confirmed(uint64_t sequence) const;

  // -- leadership transfer ----------------------------------------------------

  /// Sends `timeout_now` to an active voter that has the whole log.
  /// @returns Whether the leader must step down: the message was sent, or no
  ///          transferee has caught up within the minimum election timeout.
  bool advance_transfer();

  void cancel_transfer() {
    transfer_deadline_ = never;
  }

  bool is_transferring() const {
    return transfer_deadline_ != never;
  }

  // -- state ------------------------------------------------------------------

  bool has_committed_in_term() const {
    return log_.get_commit_index() >= term_start_index_;
  }

  /// Returns whether a majority has replied within the election timeout.
  bool has_active_majority() const;

  /// Returns whether an active follower needs an entry at or before `index`.
  bool is_needed_by_follower(log_index index) const;

  /// Returns 0 if `disk` is no follower.
  log_index get_match_index(disk_id disk) const;

private:
  /// At most one batch of entries, or one snapshot chunk, is in flight.
  struct follower_progress {
    std::string name;
    /// Exceeds `match_index`.
    log_index next_index = 0;
    time_point last_contact;
    /// The follower's disk has the leader's log up to this index.
    log_index match_index = 0;
    /// The value of `last_sequence_` when `match_index` last increased.
    uint64_t match_sequence = 0;
    /// The sequence number of the last batch.
    uint64_t batch_sequence = 0;
    /// The highest sequence number that the follower has replied to.
    uint64_t acked_sequence = 0;
    uint64_t snapshot_offset = 0;
  };

  void update_followers();
  void advance_commit_index();
  void replicate(bool is_heartbeat);
  void send_entries(const voter_id& to, log_index prev_index,
                    log_index last_index);
  void send_snapshot_chunk(const voter_id& to, uint64_t offset);
  bool is_active(const follower_progress& follower) const;

  /// Counts the leader if `counts_self`, and each voter whose progress
  /// satisfies `predicate`.
  template <class Predicate>
  bool has_quorum(bool counts_self, Predicate predicate) const;

  context& ctx_;
  raft_log& log_;
  /// Includes every voter except the leader.
  std::map<disk_id, follower_progress> followers_;
  std::optional<voter_id> learner_;
  /// The index of the term's no-op entry.
  log_index term_start_index_ = 0;
  /// The sequence number of the last request to any follower.
  uint64_t last_sequence_ = 0;
  /// The first sequence number of the last heartbeat round.
  uint64_t heartbeat_sequence_ = 0;
  /// The last result of `request_quorum_check`.
  uint64_t quorum_check_sequence_ = 0;
  time_point transfer_deadline_ = never;
};

} // namespace swactor::coordination::raft
