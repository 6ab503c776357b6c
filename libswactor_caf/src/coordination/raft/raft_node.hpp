#pragma once

#include "coordination/raft/log_receiver.hpp"
#include "coordination/raft/log_replicator.hpp"

#include <set>

namespace swactor::coordination::raft {

/// The roles and elections of Raft, with pre-vote and check-quorum. Section
/// numbers in this directory refer to Diego Ongaro's thesis, "Consensus:
/// Bridging Theory and Practice" (2014).
///
/// Events change the state and send replies. `advance` starts elections,
/// commits and replicates, so the owner calls it after each event.
class raft_node {
public:
  /// Starts as a follower.
  raft_node(context& ctx, raft_log& log);

  // -- events -----------------------------------------------------------------

  void tick();

  void on_message(const voter_id& from, raft_message& body);

  /// Continues the steps that wait for a write of the log.
  void on_persisted();

  void advance();

  /// If `name` is the leader, shortens the election timeout. A false suspicion
  /// is harmless: voters with an active leader grant no pre-vote.
  void suspect_leader(const std::string& name);

  void expire_election_timer() {
    election_deadline_ = ctx_.now;
  }

  /// An ineligible node transfers the leadership and starts no election. A sole
  /// voter is always eligible.
  void set_eligible(bool is_eligible) {
    is_eligible_ = is_eligible;
  }

  /// Frees a partially received snapshot on the background thread.
  void discard_incoming_snapshot() {
    receiver_.discard_incoming_snapshot();
  }

  // -- state ------------------------------------------------------------------

  bool is_leader() const {
    return std::holds_alternative<log_replicator>(role_);
  }

  /// Returns whether this node leads and has committed an entry of its term.
  /// Only then does its commit index cover all earlier terms (section 6.4).
  bool is_established_leader() const;

  bool is_sole_voter() const;

  /// The result is valid until this node steps down.
  /// @pre `is_leader()`
  log_replicator& get_replicator();

private:
  struct follower {
    /// Empty if the current term's leader is unknown or suspected.
    std::optional<voter_id> leader{};
    time_point last_leader_contact{};
  };

  struct candidate {
    bool is_pre_vote = false;
    /// The election was started by a `timeout_now`.
    bool is_transfer = false;
    time_point start_time;
    /// Includes this node's own vote only once that vote is durable.
    std::set<disk_id> votes{};
  };

  void become_follower(term_number term);
  void become_candidate(bool is_pre_vote, bool is_transfer = false);
  void become_leader();

  void handle_message(const voter_id& from, const vote_request& request);
  void handle_message(const voter_id& from, const vote_reply& reply);
  void handle_message(const voter_id& from, const timeout_now& request);
  void handle_message(const voter_id& from, append_request& request);
  void handle_message(const voter_id& from, snapshot_request& request);
  void handle_message(const voter_id& from, const append_reply& reply);

  /// Becomes a follower of `from`, unless `term` is stale.
  bool try_follow_leader(const voter_id& from, term_number term);

  /// Returns the leader that this node follows, or null.
  const voter_id* find_leader() const;

  bool has_active_leader() const;
  bool try_grant_pre_vote(const voter_id& from, const vote_request& request);
  void send_pending_vote();
  bool can_campaign() const;
  bool should_transfer_leadership() const;
  void request_votes();
  void tally_votes();
  void reset_election_timer();

  context& ctx_;
  raft_log& log_;
  /// Outside `role_`, because a pre-vote keeps the term and the receiver's
  /// state remains valid for the whole term.
  log_receiver receiver_{ctx_, log_};
  /// A leader's state is its `log_replicator`.
  std::variant<follower, candidate, log_replicator> role_{follower{}};
  bool is_eligible_ = true;
  time_point election_deadline_;
  /// Whether a pre-vote has postponed `election_deadline_` since its reset.
  bool has_deferred_election_ = false;
  /// The terms that this node has started since it last had a leader.
  int election_attempt_count_ = 0;
  /// The candidate that gets a `vote_reply` once the hard state is durable.
  std::optional<voter_id> pending_vote_;
  /// Only the first reply for a vote resets the election timer.
  bool is_vote_new_ = false;
};

} // namespace swactor::coordination::raft
