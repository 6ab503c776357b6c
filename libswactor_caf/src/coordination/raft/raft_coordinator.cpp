#include "coordination/raft/raft_coordinator.hpp"

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "coordination/raft/encoded_state.hpp"
#include "util/assert.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/overloaded.hpp"

#include <format>

namespace swactor::coordination::raft {

namespace {

/// The interval at which a node dials the voters and updates the leader.
constexpr uint64_t ticks_per_refresh = 30;

} // namespace

raft_coordinator::raft_coordinator(raft_settings settings,
                                   std::vector<std::string> stored_records,
                                   raft_io& io, observer& events)
  : ctx_(std::move(settings), io, events),
    log_(ctx_, std::move(stored_records)) {
  if (ctx_.settings.is_single_node && ctx_.owner.cluster)
    check_sole_voter(ctx_, log_);
  ctx_.run_event = [this](time_point now, const std::function<void()>& event) {
    run_event(now, event);
  };
}

template <class Event>
void raft_coordinator::run_event(time_point now, Event event) {
  ctx_.now = now;
  if (failure_)
    return;
  try {
    event();
    if (!raft_)
      return;
    for (advance(); !ctx_.loopback.empty(); advance()) {
      auto incoming = std::move(ctx_.loopback.front());
      ctx_.loopback.pop_front();
      dispatch_message({ctx_.self, incoming.from, incoming.cluster, {}, now},
                       incoming);
    }
    log_.flush();
  } catch (const util::error_exception& exception) {
    failure_ = exception.get_error();
    close_leader_state();
    ctx_.events.on_failure(exception.get_error());
  }
}

// -- events -------------------------------------------------------------------

void raft_coordinator::tick(time_point now) {
  run_event(now, [this] {
    if (!raft_)
      start_raft();
    raft_->tick();
    if (leader_state_ && raft_->is_established_leader())
      leader_state_->tick();
    membership_.tick();
    if (membership_.is_cluster_lost())
      change_cluster({});
    advance_bootstrap(/*should_retry=*/true);
    lease_client_.send_lease_request_if_due(/*should_retry=*/true);
    // Voters start to announce before the leader times out, so that by then
    // every node knows which voters are missing.
    auto should_announce =
      leader_state_
      || ((ctx_.owner.cluster || !ctx_.cluster
           || bootstrap_.is_bootstrap_voter())
          && !peers_.has_leader_within(ctx_.timers.get_tick_interval() * 3));
    if (tick_count_ % 2 == 0 && should_announce)
      broadcast_announcement();
    if (tick_count_++ % ticks_per_refresh == 0) {
      dial_voters();
      // The leader needs each node's `cluster.voters` to validate a voter
      // change.
      if (!leader_state_ && !reported_leader_.empty())
        ctx_.send(reported_leader_, make_announcement());
    }
    log_warning_if_changed();
  });
}

void raft_coordinator::on_persisted(time_point now) {
  run_event(now, [this] {
    log_.on_persisted();
    if (raft_)
      raft_->on_persisted();
  });
}

std::string raft_coordinator::get_cluster_identity() const {
  return ctx_.cluster ? util::encode(membership_.get_identity())
                      : std::string{};
}

affiliation raft_coordinator::classify_peer(const member& peer,
                                            std::string_view identity,
                                            bool is_seed, time_point now) {
  auto parsed = cluster_membership::parse_identity(identity);
  if (!parsed || ctx_.settings.is_single_node)
    return affiliation::other_cluster;
  ctx_.now = now;
  if (!failure_ && membership_.observe_peer(peer, *parsed, is_seed))
    run_event(now, [&] { change_cluster(*parsed); });
  if (leader_state_ && parsed->has_leader
      && std::ranges::contains(ctx_.origins, parsed->id))
    leader_state_->on_origin_leader(peer.name);
  if (!parsed->id || !ctx_.cluster)
    return affiliation::unknown;
  return parsed->id == ctx_.cluster ? affiliation::same_cluster
                                    : affiliation::other_cluster;
}

void raft_coordinator::on_peer_connected(const member& peer, time_point now) {
  if (ctx_.settings.is_single_node || peer.name == ctx_.self.name)
    return;
  run_event(now, [&] {
    peers_.add_peer(peer);
    if (raft_)
      ctx_.send(peer.name, make_announcement());
  });
}

void raft_coordinator::on_peer_disconnected(const std::string& name,
                                            time_point now) {
  run_event(now, [&] {
    peers_.remove_peer(name);
    if (raft_)
      raft_->suspect_leader(name);
  });
}

void raft_coordinator::on_message(const std::string& from,
                                  std::string_view bytes, time_point now) {
  envelope incoming;
  try {
    incoming = util::decode<envelope>(bytes);
  } catch (const util::error_exception&) {
    return;
  }
  run_event(now, [&] {
    if (const auto* sender = peers_.observe_sender(from, incoming);
        sender != nullptr && raft_)
      dispatch_message(*sender, incoming);
  });
}

void raft_coordinator::write(epoch write_epoch,
                             std::vector<store_change> changes,
                             time_point now) {
  run_event(now, [&] {
    if (leader_state_)
      leader_state_->write(write_epoch, std::move(changes));
    else
      ctx_.destroy_in_background(std::move(changes));
  });
}

void raft_coordinator::release_lease(lease_id id, time_point now) {
  run_event(now, [&] { lease_client_.release_lease(id); });
}

void raft_coordinator::set_suspended(bool is_suspended, time_point now) {
  run_event(now, [&] { lease_client_.set_suspended(is_suspended); });
}

void raft_coordinator::leave(time_point now) {
  run_event(now, [this] { lease_client_.leave(); });
}

void raft_coordinator::add_voter(const std::string& name, callback on_done,
                                 time_point now) {
  if (auto result = check_can_change_voters(); !result)
    on_done(result.error());
  else
    run_event(
      now, [&] { leader_state_->voters.add_voter(name, std::move(on_done)); });
}

void raft_coordinator::remove_voter(const std::string& name, callback on_done,
                                    time_point now) {
  if (auto result = check_can_change_voters(); !result)
    on_done(result.error());
  else
    run_event(now, [&] {
      leader_state_->voters.remove_voter(name, std::move(on_done));
    });
}

// -- messages -----------------------------------------------------------------

void raft_coordinator::dispatch_message(const peer& from, envelope& incoming) {
  const auto& name = from.node.name;
  // An announcement may arrive before the heartbeat with the same identity.
  if (const auto* status = std::get_if<announcement>(&incoming.body);
      status != nullptr
      && membership_.observe_peer(
        from.node, status->identity,
        std::ranges::contains(bootstrap_.get_bootstrap_voters(),
                              from.node.address)))
    change_cluster(status->identity);
  if (incoming.cluster != ctx_.cluster)
    return;
  std::visit(
    util::overloaded{
      [&](raft_message& body) { on_raft_message(from, incoming, body); },
      [&](const announcement& status) {
        peers_.observe_announcement(from.node, status);
        if (!status.is_leader && status.leader_term == log_.get_term())
          raft_->suspect_leader(name);
      },
      [&](const bootstrap_request& body) { bootstrap_.on_request(from, body); },
      [&](const lease_request& request) {
        if (leader_state_)
          leader_state_->leases.on_request(from.node, request);
      },
      [&](const lease_reply& reply) { lease_client_.on_reply(reply); },
    },
    incoming.body);
}

void raft_coordinator::change_cluster(const cluster_identity& identity) {
  if (ctx_.owner.cluster) {
    ctx_.log(log_level::warning,
             "joining cluster id {} without a vote; the log of "
             "cluster id {} is kept in the data directory, as the "
             "voter.log.backup file with the highest number",
             identity.id.timestamp_us, ctx_.cluster.timestamp_us);
    close_leader_state();
    // A new disk id voids the votes that this node has granted.
    ctx_.owner.cluster = {};
    ctx_.owner.disk = disk_id{ctx_.generate_nonzero_random()};
    log_.leave_cluster();
    restart_raft();
  } else if (ctx_.cluster) {
    ctx_.log(log_level::warning,
             "leaving cluster id {}, which has had no leader for {}",
             ctx_.cluster.timestamp_us, to_string(ctx_.timers.lease));
  }
  ctx_.cluster = identity.id;
  ctx_.origins = identity.origins;
  peers_.reset_cluster();
  membership_.reset_timers();
  if (raft_)
    broadcast_announcement();
}

void raft_coordinator::on_raft_message(const peer& from, envelope& incoming,
                                       raft_message& body) {
  if (incoming.to != ctx_.owner.disk || !incoming.cluster)
    return;
  if (const auto* request = std::get_if<vote_request>(&body);
      request != nullptr && !request->is_transfer && is_excluded_by_leader())
    return;
  // The leader has chosen this disk, so the provisional cluster becomes final.
  if (!ctx_.owner.cluster) {
    ctx_.owner.cluster = incoming.cluster;
    log_.request_rewrite();
  }
  raft_->on_message({from.node.name, {}, incoming.from}, body);
}

// -- state transitions --------------------------------------------------------

void raft_coordinator::start_raft() {
  ctx_.start_time = leader_change_time_ = ctx_.now;
  raft_.emplace(ctx_, log_);
  broadcast_announcement();
}

void raft_coordinator::restart_raft() {
  state_ = {};
  applied_index_ = 0;
  last_leader_term_ = 0;
  raft_->discard_incoming_snapshot();
  raft_.emplace(ctx_, log_).expire_election_timer();
}

void raft_coordinator::advance_bootstrap(bool should_retry) {
  if (ctx_.cluster || !bootstrap_.try_bootstrap(should_retry))
    return;
  restart_raft();
  membership_.set_unused(raft_->is_sole_voter());
  broadcast_announcement();
}

void raft_coordinator::dial_voters() {
  if (ctx_.settings.is_single_node)
    return;
  for (const auto& voter :
       ctx_.owner.cluster ? log_.get_voters() : peers_.get_voters())
    if (voter.name != ctx_.self.name && peers_.find_peer(voter.name) == nullptr)
      ctx_.io.add_peer_address(voter.address);
}

void raft_coordinator::advance() {
  advance_bootstrap(/*should_retry=*/false);
  raft_->set_eligible(!lease_client_.has_left() && !lease_client_.is_suspended()
                      && !is_excluded_by_leader());
  // The second pass sends what the first has proposed.
  for (int pass = 0; pass < 2; ++pass) {
    raft_->advance();
    if (leader_state_
        && (!raft_->is_established_leader()
            || leader_state_->get_term() != log_.get_term()))
      close_leader_state();
    apply_committed_entries();
    if (!leader_state_ && raft_->is_established_leader()) {
      last_leader_term_ = log_.get_term();
      leader_state_.emplace(ctx_, *raft_, log_, state_, peers_);
    }
    if (has_announced_leadership_ != is_announced_as_leader()
        || (leader_state_
            && announced_voters_index_ != log_.get_voters_index()))
      broadcast_announcement();
    report_leader();
    if (leader_state_) {
      // Only a leader's replicated state is known to be complete.
      membership_.set_unused(state_.lease_grace_period != duration{}
                             && ctx_.origins.empty() && raft_->is_sole_voter());
      leader_state_->advance();
    }
  }
  lease_client_.send_lease_request_if_due(/*should_retry=*/false);
}

void raft_coordinator::apply_committed_entries() {
  if (applied_index_ < log_.get_snapshot().index) {
    state_ = log_.get_snapshot_state();
    applied_index_ = log_.get_snapshot().index;
  }
  SWACTOR_ASSERT(applied_index_ <= log_.get_commit_index());
  while (applied_index_ < log_.get_commit_index()) {
    const auto& bytes = log_.get_entry(++applied_index_).command;
    if (bytes.empty() || is_store_write(bytes))
      continue;
    auto decoded = util::decode<command>(bytes);
    state_.apply(decoded);
    if (leader_state_)
      leader_state_->on_applied(decoded);
  }
  // Compaction is delayed for a lagging follower, to avoid a snapshot transfer.
  auto index = std::min(applied_index_, log_.get_durable_index());
  if (index > log_.get_snapshot().index && log_.exceeds_compaction_threshold(1)
      && (log_.exceeds_compaction_threshold(2) || !raft_->is_leader()
          || !raft_->get_replicator().is_needed_by_follower(index)))
    log_.start_compaction(index);
}

void raft_coordinator::close_leader_state() {
  if (leader_state_)
    leader_state_->on_step_down();
  leader_state_.reset();
}

bool raft_coordinator::is_announced_as_leader() const {
  return leader_state_ && !leader_state_->is_blocked_by_origin();
}

bool raft_coordinator::is_excluded_by_leader() const {
  return peers_.has_leader() && peers_.get_last_leader().name != ctx_.self.name
         && !contains_disk(peers_.get_voters(), ctx_.owner.disk);
}

announcement raft_coordinator::make_announcement() const {
  return {last_leader_term_,
          is_announced_as_leader(),
          log_.get_voters(),
          log_.get_voters_index(),
          bootstrap_.get_bootstrap_voters(),
          membership_.get_identity()};
}

void raft_coordinator::broadcast_announcement() {
  auto status = make_announcement();
  has_announced_leadership_ = status.is_leader;
  announced_voters_index_ = status.voters_index;
  peers_.observe_announcement(ctx_.self, status);
  auto bytes = util::encode(ctx_.make_envelope(std::move(status)));
  for (const auto& [name, entry] : peers_.get_peers())
    ctx_.io.send(name, bytes);
}

// -- reporting ----------------------------------------------------------------

void raft_coordinator::report_leader() {
  std::string_view name;
  if (peers_.has_leader())
    name = peers_.get_last_leader().name;
  if (name == reported_leader_)
    return;
  reported_leader_ = name;
  leader_change_time_ = ctx_.now;
  ctx_.events.on_leader_changed(reported_leader_);
}

void raft_coordinator::log_warning_if_changed() {
  std::string warning;
  const auto* own_entry = find_voter(peers_.get_voters(), ctx_.self.name);
  if (reported_leader_.empty()
      && ctx_.now - leader_change_time_
           > ctx_.timers.get_max_election_timeout())
    warning = get_no_leader_reason();
  else if (own_entry != nullptr && own_entry->disk != ctx_.owner.disk)
    warning =
      std::format("this node has lost the data that it voted with, and runs "
                  "without a vote: run `swactorctl voters replace {}`",
                  ctx_.self.name);
  else if (!ctx_.settings.is_single_node && bootstrap_.is_bootstrap_voter()
           && can_bootstrap_second_cluster(bootstrap_.get_bootstrap_voters(),
                                           peers_.get_voters()))
    warning = "cluster.voters lacks half or more of the current voters, and "
              "could bootstrap a second cluster on an empty disk: correct it";
  if (warning != last_warning_ && !warning.empty())
    ctx_.log(log_level::warning, "{}", warning);
  last_warning_ = std::move(warning);
}

std::string raft_coordinator::get_no_leader_reason() const {
  if (failure_)
    return failure_.message;
  if (leader_state_ && leader_state_->is_blocked_by_origin())
    return "this node's log was recovered, but the original cluster has a "
           "leader; the node's error log gives the remedy";
  if (!peers_.get_voters().empty())
    return peers_.get_no_leader_reason();
  return ctx_.cluster
           ? "waiting for the voters of the cluster that this node has joined"
           : bootstrap_.get_no_leader_reason();
}

std::expected<void, util::error>
raft_coordinator::check_can_change_voters() const {
  if (ctx_.settings.is_single_node)
    return std::unexpected{util::error{
      errc::refused, "this is a single-node cluster: add a [cluster] "
                     "table to let others join"}};
  if (leader_state_)
    return {};
  return std::unexpected{util::error{
    errc::no_leader, "this node is not the leader{}",
    reported_leader_.empty() ? std::format(": {}", get_no_leader_reason())
                             : ""}};
}

bool raft_coordinator::has_left() const {
  if (!lease_client_.is_leaving())
    return false;
  if (!is_running())
    return true;
  if (!reported_leader_.empty())
    return lease_client_.has_left()
           && (!leader_state_ || raft_->is_sole_voter());
  // A leader that has stepped down stays briefly, to vote for its successor.
  // Just after a leader is lost, the other voters may not have announced yet.
  auto can_release_lease =
    !lease_client_.has_left() && peers_.has_active_majority();
  return ctx_.now - leader_change_time_
         > (can_release_lease ? ctx_.timers.lease
                              : ctx_.timers.get_tick_interval() * 3);
}

cluster_view raft_coordinator::get_view() const {
  cluster_view result;
  if (!failure_)
    result.leader = reported_leader_;
  if (result.leader.empty())
    result.no_leader_reason = get_no_leader_reason();
  for (const auto& voter : peers_.get_voters())
    result.voters.push_back(
      {voter.name, voter.address, peers_.is_reachable(voter)});
  if (!result.voters.empty())
    return result;
  for (const auto& voter_address : bootstrap_.get_bootstrap_voters()) {
    const auto* connected = peers_.find_peer(voter_address);
    if (voter_address == ctx_.self.address)
      result.voters.push_back({ctx_.self.name, voter_address, true});
    else
      result.voters.push_back({connected != nullptr ? connected->node.name : "",
                               voter_address, connected != nullptr});
  }
  return result;
}

} // namespace swactor::coordination::raft
