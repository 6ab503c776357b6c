#include "coordination/raft/leader_state.hpp"

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "coordination/raft/encoded_state.hpp"
#include "util/codec.hpp"

#include <format>

namespace swactor::coordination::raft {

leader_state::leader_state(context& ctx, raft_node& raft, const raft_log& log,
                           const replicated_state& state,
                           const peer_table& peers)
  : leases(ctx, raft, log, state),
    voters(ctx, raft, log, peers),
    ctx_(ctx),
    raft_(raft),
    log_(log),
    state_(state),
    term_(log.get_term()) {
  if (state_.lease_grace_period == duration{})
    return;
  // The time that an earlier leader has waited is unknown, so the period
  // restarts.
  grace_period_end_ =
    ctx_.now + timing::add_clock_drift(state_.lease_grace_period);
  ctx_.log(
    log_level::info,
    "waiting {} for leases from before the bootstrap or recovery to expire",
    to_string(state_.lease_grace_period));
}

void leader_state::tick() {
  leases.tick();
  voters.update_addresses();
  if (ctx_.now >= grace_period_end_.value_or(never)) {
    grace_period_end_.reset();
    raft_.get_replicator().propose_command(
      util::encode(command{lease_grace_period_change{}}));
  }
}

void leader_state::on_origin_leader(const std::string& peer_name) {
  if (!grace_period_end_ || is_blocked_by_origin())
    return;
  grace_period_end_ =
    ctx_.now + timing::add_clock_drift(state_.lease_grace_period);
  // A node reports a lost leader for up to `get_max_election_timeout`, and one
  // that was paused does so later than the others.
  auto first_report =
    first_origin_reports_.try_emplace(peer_name, ctx_.now).first->second;
  if (ctx_.now - first_report < ctx_.timers.get_max_election_timeout() * 2)
    return;
  grace_period_end_ = never;
  ctx_.log(log_level::error,
           "starting no children: this node's log was recovered, "
           "but node {} reports that the original cluster has a "
           "leader. To rejoin that cluster, stop this node, rename "
           "its voter.log, and copy the voter.log.backup file that the first "
           "--recover named to voter.log. To keep the recovered cluster, stop "
           "the original voters and restart this node",
           quote(peer_name));
}

void leader_state::write(epoch write_epoch, std::vector<store_change> changes) {
  if (!is_elected_ || write_epoch != epoch{term_})
    return ctx_.destroy_in_background(std::move(changes));
  auto quorum_sequence =
    changes.empty() ? raft_.get_replicator().request_quorum_check() : 0;
  queued_writes_.push_back({std::move(changes), quorum_sequence});
  propose_writes();
}

void leader_state::propose_writes() {
  constexpr size_t window_messages = 2;
  constexpr size_t max_inline_free_count = 4096;
  while (!uncommitted_parts_.empty()
         && uncommitted_parts_.front().index <= log_.get_commit_index()) {
    uncommitted_bytes_ -= uncommitted_parts_.front().size;
    uncommitted_parts_.pop_front();
  }
  while (!queued_writes_.empty()
         && uncommitted_bytes_
              < window_messages * ctx_.settings.message_bytes) {
    auto& queued = queued_writes_.front();
    // A transfer needs a follower that has the whole log.
    if (queued.proposed_count > 0 && raft_.get_replicator().is_transferring())
      return;
    auto index = queued.changes.empty() ? 0 : propose_next_part(queued);
    if (queued.proposed_count < queued.changes.size())
      continue;
    proposed_writes_.push_back({index, queued.quorum_sequence});
    if (queued.changes.size() > max_inline_free_count)
      ctx_.destroy_in_background(std::move(queued.changes));
    queued_writes_.pop_front();
  }
}

log_index leader_state::propose_next_part(queued_write& queued) {
  constexpr size_t change_overhead = 8;
  store_write part{{}, queued.proposed_count == 0, false};
  size_t size = 0;
  for (; queued.proposed_count < queued.changes.size();
       ++queued.proposed_count) {
    auto& change = queued.changes[queued.proposed_count];
    auto change_size = change.key.size()
                       + (change.value ? change.value->size() : 0)
                       + change_overhead;
    if (size > 0 && size + change_size > ctx_.settings.message_bytes)
      break;
    size += change_size;
    part.changes.push_back(std::move(change));
  }
  part.is_last = queued.proposed_count == queued.changes.size();
  auto index = raft_.get_replicator().propose_command(
    util::encode(command{std::move(part)}));
  uncommitted_parts_.push_back({index, size});
  uncommitted_bytes_ += size;
  return index;
}

void leader_state::on_applied(const command& applied) {
  if (const auto* started = std::get_if<lease_record>(&applied)) {
    if (is_elected_)
      ctx_.events.on_lease_started(started->lease);
    leases.on_lease_changed(started->lease.holder.name);
  } else if (const auto* ended = std::get_if<lease_end>(&applied)) {
    if (is_elected_)
      ctx_.events.on_lease_ended(ended->id);
    leases.on_lease_changed(ended->holder);
  }
}

void leader_state::advance() {
  if (!is_elected_ && state_.lease_grace_period == duration{}
      && !has_own_stale_lease()) {
    is_elected_ = true;
    leader_snapshot initial_state{
      epoch{term_},
      make_store_snapshot(log_.get_prefix(log_.get_commit_index())),
      {},
      fencing_token{ctx_.owner.cluster.timestamp_us}};
    for (const auto& [name, active] : state_.leases)
      initial_state.leases.push_back(active.lease);
    ctx_.events.on_elected(std::move(initial_state));
  }
  propose_writes();
  while (!proposed_writes_.empty()
         && proposed_writes_.front().index <= log_.get_commit_index()
         && raft_.get_replicator().is_quorum_confirmed(
           proposed_writes_.front().quorum_sequence)) {
    proposed_writes_.pop_front();
    ctx_.events.on_committed();
  }
  leases.send_confirmed_grants();
  voters.advance();
}

bool leader_state::has_own_stale_lease() const {
  auto iter = state_.leases.find(ctx_.self.name);
  return ctx_.settings.is_single_node && iter != state_.leases.end()
         && iter->second.lease.holder.incarnation != ctx_.self.incarnation;
}

void leader_state::on_step_down() {
  voters.abort_change();
  if (!queued_writes_.empty())
    ctx_.destroy_in_background(std::exchange(queued_writes_, {}));
  if (is_elected_)
    ctx_.events.on_deposed();
}

} // namespace swactor::coordination::raft
