#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "coordination/raft/lease_grantor.hpp"
#include "coordination/raft/voter_changes.hpp"

namespace swactor::coordination::raft {

/// The services of the leader in one term: store writes, leases and voter
/// changes. Exists from the commit of the term's first entry, when the
/// replicated state is known to be complete, until the node steps down.
class leader_state {
public:
  leader_state(context& ctx, raft_node& raft, const raft_log& log,
               const replicated_state& state, const peer_table& peers);

  term_number get_term() const {
    return term_;
  }

  void tick();

  void write(epoch write_epoch, std::vector<store_change> changes);

  /// Called after `applied` has been applied to the replicated state.
  void on_applied(const command& applied);

  /// Proposes queued writes, and reports the election and completed writes.
  /// @pre All committed entries are applied.
  void advance();

  /// Restarts the lease grace period, unless it has ended: the cluster that
  /// this one was recovered from has a leader, and so still grants leases.
  /// Repeated reports from one peer extend the grace period indefinitely.
  void on_origin_leader(const std::string& peer_name);

  bool is_blocked_by_origin() const {
    return grace_period_end_ == never;
  }

  /// Notifies the observer, and fails the pending voter change.
  void on_step_down();

  lease_grantor leases;
  voter_changes voters;

private:
  /// A write completes when `index` commits. An empty write completes when a
  /// majority confirms `quorum_sequence`.
  struct proposed_write {
    log_index index = 0;
    uint64_t quorum_sequence = 0;
  };

  /// A write that is not yet entirely in the log.
  struct queued_write {
    std::vector<store_change> changes;
    uint64_t quorum_sequence = 0;
    size_t proposed_count = 0;
  };

  struct uncommitted_part {
    log_index index = 0;
    size_t size = 0;
  };

  /// Proposes queued changes until the window of uncommitted bytes is full, so
  /// that neither one call nor a lease's entry waits for a whole large write.
  void propose_writes();

  log_index propose_next_part(queued_write& queued);

  /// Returns whether this is a single node whose earlier incarnation still has
  /// a lease.
  bool has_own_stale_lease() const;

  context& ctx_;
  raft_node& raft_;
  const raft_log& log_;
  const replicated_state& state_;
  term_number term_;
  /// The time at which all leases from before the bootstrap or recovery have
  /// expired. Empty if no grace period is running, and `never` if the original
  /// cluster blocks this one.
  std::optional<time_point> grace_period_end_;
  /// When each peer first reported a leader of the original cluster.
  std::map<std::string, time_point> first_origin_reports_;
  bool is_elected_ = false;
  std::deque<queued_write> queued_writes_;
  std::deque<uncommitted_part> uncommitted_parts_;
  size_t uncommitted_bytes_ = 0;
  std::deque<proposed_write> proposed_writes_;
};

} // namespace swactor::coordination::raft
