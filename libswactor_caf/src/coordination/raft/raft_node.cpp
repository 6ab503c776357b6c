#include "coordination/raft/raft_node.hpp"

#include "coordination/raft/encoded_state.hpp"
#include "util/assert.hpp"

namespace swactor::coordination::raft {

namespace {

constexpr int max_election_backoff_steps = 4;

} // namespace

raft_node::raft_node(context& ctx, raft_log& log) : ctx_(ctx), log_(log) {
  reset_election_timer();
}

bool raft_node::is_established_leader() const {
  const auto* replicator = std::get_if<log_replicator>(&role_);
  return replicator != nullptr && replicator->has_committed_in_term();
}

bool raft_node::is_sole_voter() const {
  const auto& voters = log_.get_voters();
  return voters.size() == 1 && voters.front().disk == ctx_.owner.disk;
}

log_replicator& raft_node::get_replicator() {
  SWACTOR_ASSERT(is_leader());
  return std::get<log_replicator>(role_);
}

// -- events -------------------------------------------------------------------

void raft_node::tick() {
  if (!is_leader()) {
    request_votes();
  } else if (get_replicator().has_active_majority()) {
    get_replicator().send_heartbeats();
  } else {
    // Check-quorum (section 6.2).
    ctx_.log(log_level::warning,
             "stepping down in term {}: no majority of the voters responds",
             log_.get_term());
    become_follower(log_.get_term());
  }
}

void raft_node::on_message(const voter_id& from, raft_message& body) {
  std::visit(
    [&](auto& alternative) {
      if (alternative.term <= max_term_or_index)
        this->handle_message(from, alternative);
    },
    body);
}

void raft_node::on_persisted() {
  send_pending_vote();
  if (const auto* leader = find_leader())
    receiver_.report_match_index(*leader);
  auto* election = std::get_if<candidate>(&role_);
  if (election != nullptr && !election->is_pre_vote
      && log_.is_hard_state_durable()
      && election->votes.insert(ctx_.owner.disk).second) {
    // Each failed election extends the timeout, in case other disks are slow.
    reset_election_timer();
    election_deadline_ +=
      ctx_.timers.get_min_election_timeout() * election_attempt_count_;
    election_attempt_count_ =
      std::min(election_attempt_count_ + 1, max_election_backoff_steps);
    request_votes();
    tally_votes();
  }
}

void raft_node::advance() {
  if (is_leader()) {
    // The transfer is checked before the commit index advances, so that a
    // leader that removes itself reports the result of that change.
    if (!should_transfer_leadership())
      get_replicator().cancel_transfer();
    else if (get_replicator().advance_transfer())
      become_follower(log_.get_term());
  } else if (!std::holds_alternative<follower>(role_) && !is_eligible_
             && !is_sole_voter()) {
    // No leader sends to a removed voter, so nothing else ends its campaign.
    become_follower(log_.get_term());
  } else if (can_campaign()
             && (ctx_.now >= election_deadline_
                 || (is_sole_voter() && std::holds_alternative<follower>(role_)
                     && find_leader() == nullptr))) {
    become_candidate(/*is_pre_vote=*/true);
  }
  if (is_leader())
    get_replicator().advance();
}

void raft_node::suspect_leader(const std::string& name) {
  const auto* leader = find_leader();
  if (leader == nullptr || leader->name != name)
    return;
  role_.emplace<follower>();
  election_deadline_ =
    ctx_.now
    + ctx_.generate_random_duration({}, ctx_.timers.get_tick_interval() * 2);
}

// -- role transitions ---------------------------------------------------------

void raft_node::become_follower(term_number term) {
  if (term > log_.get_term()) {
    log_.set_hard_state({term, {}});
    receiver_.on_term_changed();
    pending_vote_.reset();
  }
  if (!std::holds_alternative<follower>(role_))
    reset_election_timer();
  role_.emplace<follower>();
}

void raft_node::become_candidate(bool is_pre_vote, bool is_transfer) {
  SWACTOR_ASSERT(!is_leader());
  become_follower(log_.get_term() + (is_pre_vote ? 0 : 1));
  reset_election_timer();
  auto& election = role_.emplace<candidate>(is_pre_vote, is_transfer, ctx_.now);
  if (!is_pre_vote) {
    // `on_persisted` requests the votes.
    log_.set_hard_state({log_.get_term(), ctx_.owner.disk});
    return;
  }
  election.votes.insert(ctx_.owner.disk);
  request_votes();
  tally_votes();
}

void raft_node::become_leader() {
  SWACTOR_ASSERT(log_.get_hard_state().vote == ctx_.owner.disk);
  election_attempt_count_ = 0;
  role_.emplace<log_replicator>(ctx_, log_);
}

void raft_node::reset_election_timer() {
  election_deadline_ =
    ctx_.now
    + ctx_.generate_random_duration(ctx_.timers.get_min_election_timeout(),
                                    ctx_.timers.get_max_election_timeout());
  has_deferred_election_ = false;
}

bool raft_node::should_transfer_leadership() const {
  if (!is_eligible_)
    return !is_sole_voter();
  // A removed leader steps down once its removal commits (section 4.2.2).
  return !log_.has_uncommitted_voter_change()
         && !contains_disk(log_.get_voters(), ctx_.owner.disk);
}

// -- replication messages -----------------------------------------------------

void raft_node::handle_message(const voter_id& from, append_request& request) {
  if (std::ranges::all_of(request.entries, is_valid_command,
                          &log_entry::command)
      && try_follow_leader(from, request.term))
    receiver_.append_entries(from, request);
}

void raft_node::handle_message(const voter_id& from,
                               snapshot_request& request) {
  if (request.chunk.index <= max_term_or_index
      && try_follow_leader(from, request.term))
    receiver_.append_snapshot_chunk(from, request);
}

void raft_node::handle_message(const voter_id& from,
                               const append_reply& reply) {
  if (reply.term > log_.get_term())
    become_follower(reply.term);
  else if (reply.term == log_.get_term() && is_leader())
    get_replicator().on_append_reply(from.disk, reply);
}

bool raft_node::try_follow_leader(const voter_id& from, term_number term) {
  if (term < log_.get_term()) {
    ctx_.send_to_voter(from, append_reply{log_.get_term()});
    return false;
  }
  auto is_new_term = term > log_.get_term();
  become_follower(term);
  // A log that was restored from a backup may lack this node's vote in `term`.
  // A second vote could elect a second leader.
  if (is_new_term)
    log_.set_hard_state({term, from.disk});
  reset_election_timer();
  role_.emplace<follower>(from, ctx_.now);
  election_attempt_count_ = 0;
  return true;
}

const voter_id* raft_node::find_leader() const {
  const auto* state = std::get_if<follower>(&role_);
  return state != nullptr && state->leader ? &*state->leader : nullptr;
}

// -- granting votes -----------------------------------------------------------

void raft_node::handle_message(const voter_id& from,
                               const vote_request& request) {
  if (auto term = log_.get_term();
      request.term < term || (request.is_pre_vote && request.term == term)) {
    ctx_.send_to_voter(from, vote_reply{term, request.is_pre_vote, false});
    return;
  }
  // Only a leadership transfer may depose an active leader (section 4.2.3).
  if (has_active_leader() && !request.is_transfer)
    return;
  // The election restriction (section 3.6.1).
  auto is_up_to_date =
    std::pair{request.last_log_term, request.last_log_index}
    >= std::pair{log_.get_last_term(), log_.get_last_index()};
  if (request.is_pre_vote) {
    if (is_up_to_date && try_grant_pre_vote(from, request))
      ctx_.send_to_voter(from, vote_reply{request.term, true, true});
    return;
  }
  if (request.term > log_.get_term())
    become_follower(request.term);
  auto vote = log_.get_hard_state().vote;
  if (!is_up_to_date || (vote != disk_id{} && vote != from.disk))
    return;
  if (vote != from.disk) {
    become_follower(request.term);
    is_vote_new_ = true;
  }
  log_.set_hard_state({request.term, from.disk});
  pending_vote_ = from;
  send_pending_vote();
}

/// Timers fire on ticks, so two voters often start a pre-vote together. To
/// avoid a split vote, the larger disk id wins the tie and the other voter
/// defers its election. Both rules expire within a few ticks; otherwise a voter
/// that cannot win would block all elections.
bool raft_node::try_grant_pre_vote(const voter_id& from,
                                   const vote_request& request) {
  auto tick_interval = ctx_.timers.get_tick_interval();
  if (const auto* election = std::get_if<candidate>(&role_)) {
    if (!election->is_pre_vote)
      return true;
    if (ctx_.now < election->start_time + tick_interval
        && request.last_log_index == log_.get_last_index()
        && request.last_log_term == log_.get_last_term()
        && from.disk < ctx_.owner.disk)
      return false;
  }
  if (std::exchange(has_deferred_election_, true))
    return true;
  auto deadline =
    ctx_.now + ctx_.generate_random_duration(tick_interval, tick_interval * 3);
  if (std::holds_alternative<follower>(role_)) {
    election_deadline_ = std::max(election_deadline_, deadline);
  } else {
    election_deadline_ = deadline;
    role_.emplace<follower>();
  }
  return true;
}

void raft_node::send_pending_vote() {
  if (!pending_vote_ || !log_.is_hard_state_durable())
    return;
  ctx_.send_to_voter(*std::exchange(pending_vote_, {}),
                     vote_reply{log_.get_term(), false, true});
  if (std::exchange(is_vote_new_, false))
    reset_election_timer();
}

bool raft_node::has_active_leader() const {
  return is_leader()
         || (find_leader() != nullptr
             && ctx_.now - std::get<follower>(role_).last_leader_contact
                  < ctx_.timers.get_min_election_timeout());
}

// -- requesting votes ---------------------------------------------------------

bool raft_node::can_campaign() const {
  // A voter whose removal is uncommitted may hold the only log that can win an
  // election (section 4.2.2).
  return (is_eligible_ || is_sole_voter()) && log_.is_hard_state_durable()
         && (contains_disk(log_.get_voters(), ctx_.owner.disk)
             || (log_.has_uncommitted_voter_change()
                 && contains_disk(
                   log_.get_voters_at(log_.get_voters_index() - 1),
                   ctx_.owner.disk)));
}

void raft_node::request_votes() {
  const auto* election = std::get_if<candidate>(&role_);
  if (election == nullptr || !election->votes.contains(ctx_.owner.disk))
    return;
  vote_request request{log_.get_term() + (election->is_pre_vote ? 1 : 0),
                       log_.get_last_index(), log_.get_last_term(),
                       election->is_pre_vote, election->is_transfer};
  for (const auto& voter : log_.get_voters())
    if (!election->votes.contains(voter.disk))
      ctx_.send_to_voter(voter, request);
}

void raft_node::handle_message(const voter_id& from, const vote_reply& reply) {
  if (!reply.is_granted) {
    if (reply.term > log_.get_term())
      become_follower(reply.term);
    return;
  }
  auto* election = std::get_if<candidate>(&role_);
  if (election != nullptr && reply.is_pre_vote == election->is_pre_vote
      && reply.term == log_.get_term() + (reply.is_pre_vote ? 1 : 0)) {
    election->votes.insert(from.disk);
    tally_votes();
  }
}

void raft_node::tally_votes() {
  const auto& election = std::get<candidate>(role_);
  if (!has_majority(log_.get_voters(), [&](const voter_id& voter) {
        return election.votes.contains(voter.disk);
      }))
    return;
  if (election.is_pre_vote)
    become_candidate(/*is_pre_vote=*/false);
  else
    become_leader();
}

void raft_node::handle_message(const voter_id&, const timeout_now& request) {
  if (request.term == log_.get_term() && !is_leader() && can_campaign())
    become_candidate(/*is_pre_vote=*/false, /*is_transfer=*/true);
}

} // namespace swactor::coordination::raft
