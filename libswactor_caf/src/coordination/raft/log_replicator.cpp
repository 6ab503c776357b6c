#include "coordination/raft/log_replicator.hpp"

#include "util/assert.hpp"

#include <ranges>

namespace swactor::coordination::raft {

log_replicator::log_replicator(context& ctx, raft_log& log)
  : ctx_(ctx), log_(log) {
  update_followers();
  term_start_index_ = propose_command({});
}

void log_replicator::advance() {
  advance_commit_index();
  // A quorum check starts a heartbeat round once the previous round is done.
  replicate(quorum_check_sequence_ > heartbeat_sequence_
            && is_quorum_confirmed(heartbeat_sequence_));
}

// -- proposals ----------------------------------------------------------------

log_index log_replicator::propose_command(std::string bytes) {
  log_.put_entry(log_.get_last_index() + 1,
                 {log_.get_term(), std::move(bytes), {}});
  return log_.get_last_index();
}

void log_replicator::propose_voters(voter_list voters) {
  SWACTOR_ASSERT(has_committed_in_term());
  SWACTOR_ASSERT(!log_.has_uncommitted_voter_change());
  log_.put_entry(log_.get_last_index() + 1,
                 {log_.get_term(), {}, std::move(voters)});
  update_followers();
}

void log_replicator::set_learner(std::optional<voter_id> learner) {
  learner_ = std::move(learner);
  update_followers();
}

/// A removed voter stays a follower until the change commits, so that it
/// receives the entry that removes it.
void log_replicator::update_followers() {
  auto targets = log_.get_voters();
  targets.append_range(log_.get_voters_at(log_.get_commit_index()));
  if (learner_)
    targets.push_back(*learner_);
  std::erase_if(followers_, [&](const auto& follower) {
    return !contains_disk(targets, follower.first);
  });
  for (const auto& target : targets)
    if (target.disk != ctx_.owner.disk)
      followers_.try_emplace(target.disk, target.name,
                             log_.get_last_index() + 1, ctx_.now);
}

// -- follower progress --------------------------------------------------------

template <class Predicate>
bool log_replicator::has_quorum(bool counts_self, Predicate predicate) const {
  return has_majority(log_.get_voters(), [&](const voter_id& voter) {
    return voter.disk == ctx_.owner.disk ? counts_self
                                         : predicate(followers_.at(voter.disk));
  });
}

bool log_replicator::is_active(const follower_progress& follower) const {
  return ctx_.now - follower.last_contact
         < ctx_.timers.get_max_election_timeout();
}

bool log_replicator::has_active_majority() const {
  return has_quorum(
    true, [this](const auto& follower) { return is_active(follower); });
}

bool log_replicator::is_quorum_confirmed(uint64_t sequence) const {
  return has_quorum(true, [sequence](const auto& follower) {
    return follower.acked_sequence >= sequence;
  });
}

bool log_replicator::is_needed_by_follower(log_index index) const {
  return std::ranges::any_of(
    followers_ | std::views::values, [&](const auto& follower) {
      return is_active(follower) && follower.next_index <= index;
    });
}

log_index log_replicator::get_match_index(disk_id disk) const {
  auto iter = followers_.find(disk);
  return iter == followers_.end() ? 0 : iter->second.match_index;
}

void log_replicator::on_append_reply(disk_id from, const append_reply& reply) {
  auto iter = followers_.find(from);
  if (iter == followers_.end() || reply.sequence > last_sequence_
      || reply.match_index > log_.get_last_index())
    return;
  auto& follower = iter->second;
  follower.last_contact = ctx_.now;
  if (reply.match_index > follower.match_index) {
    follower.match_index = reply.match_index;
    follower.match_sequence = last_sequence_;
    follower.next_index = std::max(follower.next_index, reply.match_index + 1);
  }
  if (reply.sequence <= follower.acked_sequence)
    return;
  // A reply to any request since the last batch shows whether that batch has
  // arrived. So a lost batch is resent, and none queues up for a silent peer.
  follower.acked_sequence = reply.sequence;
  // The follower asks for entries that it had acknowledged before this request.
  // Its log was restored from a backup, or has lost its tail.
  if (reply.sequence > follower.match_sequence
      && reply.next_index <= follower.match_index)
    follower.match_index = std::max<log_index>(reply.next_index, 1) - 1;
  follower.next_index = std::clamp(reply.next_index, follower.match_index + 1,
                                   log_.get_last_index() + 1);
  follower.snapshot_offset = reply.snapshot_index == log_.get_snapshot().index
                               ? reply.snapshot_offset
                               : 0;
}

void log_replicator::advance_commit_index() {
  auto had_uncommitted_change = log_.has_uncommitted_voter_change();
  auto try_commit = [this](log_index index) {
    // Only an entry of the current term commits by counting replicas. Earlier
    // entries commit with it (section 3.6.2).
    if (index > log_.get_commit_index() && index >= term_start_index_
        && has_quorum(log_.get_durable_index() >= index,
                      [index](const auto& follower) {
                        return follower.match_index >= index;
                      }))
      log_.commit_to(index);
  };
  try_commit(log_.get_durable_index());
  for (const auto& follower : followers_ | std::views::values)
    try_commit(follower.match_index);
  if (had_uncommitted_change && !log_.has_uncommitted_voter_change())
    update_followers();
}

// -- requests -----------------------------------------------------------------

void log_replicator::replicate(bool is_heartbeat) {
  if (is_heartbeat)
    heartbeat_sequence_ = last_sequence_ + 1;
  const auto& base = log_.get_snapshot();
  for (auto& [disk, follower] : followers_) {
    auto is_installing = follower.next_index <= base.index
                         && follower.snapshot_offset >= base.state.size();
    auto sends_batch = follower.acked_sequence >= follower.batch_sequence
                       && follower.next_index <= log_.get_last_index()
                       && !is_installing;
    if (!sends_batch && !is_heartbeat)
      continue;
    voter_id to{follower.name, {}, disk};
    auto prev_index = follower.next_index - 1;
    if (prev_index >= base.index)
      send_entries(to, prev_index,
                   sends_batch ? log_.get_last_index() : prev_index);
    else if (sends_batch)
      send_snapshot_chunk(to, follower.snapshot_offset);
    else
      ctx_.send_to_voter(to, append_request{log_.get_term(),
                                            ++last_sequence_,
                                            0,
                                            0,
                                            log_.get_commit_index(),
                                            {}});
    if (sends_batch)
      follower.batch_sequence = last_sequence_;
  }
}

void log_replicator::send_entries(const voter_id& to, log_index prev_index,
                                  log_index last_index) {
  constexpr size_t entry_overhead = 16;
  append_request request{.term = log_.get_term(),
                         .sequence = ++last_sequence_,
                         .prev_log_index = prev_index,
                         .prev_log_term = log_.get_term_at(prev_index),
                         .commit_index = log_.get_commit_index(),
                         .entries = {}};
  size_t byte_count = 0;
  for (auto index = prev_index + 1; index <= last_index; ++index) {
    const auto& entry = log_.get_entry(index);
    byte_count += entry.command.size() + entry_overhead;
    if (byte_count > ctx_.settings.message_bytes && !request.entries.empty())
      break;
    request.entries.push_back(entry);
  }
  ctx_.send_to_voter(to, std::move(request));
}

void log_replicator::send_snapshot_chunk(const voter_id& to, uint64_t offset) {
  const auto& base = log_.get_snapshot();
  offset = std::min(offset, base.state.size());
  auto bytes = base.state.substr(offset, ctx_.settings.message_bytes);
  auto is_last = offset + bytes.size() == base.state.size();
  ctx_.send_to_voter(
    to, snapshot_request{log_.get_term(),
                         ++last_sequence_,
                         {base.index, base.term, base.voters, std::move(bytes)},
                         offset,
                         is_last});
}

bool log_replicator::advance_transfer() {
  transfer_deadline_ = std::min(
    transfer_deadline_, ctx_.now + ctx_.timers.get_min_election_timeout());
  const auto& voters = log_.get_voters();
  auto transferee = std::ranges::find_if(voters, [this](const auto& voter) {
    auto iter = followers_.find(voter.disk);
    return iter != followers_.end() && is_active(iter->second)
           && iter->second.match_index == log_.get_last_index();
  });
  if (transferee == voters.end())
    return ctx_.now >= transfer_deadline_;
  ctx_.send_to_voter(*transferee, timeout_now{log_.get_term()});
  return true;
}

} // namespace swactor::coordination::raft
