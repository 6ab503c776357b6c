#include "coordination/etcd/failure_detector.hpp"

#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/ids.hpp"

#include <ranges>

namespace swactor::coordination::etcd {

failure_detector::peer_state&
failure_detector::get_or_create_peer(util::incarnation incarnation) {
  return peers_.try_emplace(incarnation, peer_state{ctx_.now}).first->second;
}

void failure_detector::on_peer_connected(const member& peer) {
  connected_peers_[peer.name] = peer.incarnation;
  get_or_create_peer(peer.incarnation).last_heartbeat_time = ctx_.now;
  if (periodic_message_.kind != message_kind::none)
    ctx_.peers.send(peer.name, util::encode(periodic_message_));
}

void failure_detector::on_peer_disconnected(const std::string& name) {
  auto connection = connected_peers_.extract(name);
  if (!connection)
    return;
  // A closed connection counts as half of the eviction timeout.
  auto& state = get_or_create_peer(connection.mapped());
  state = {std::min(state.last_heartbeat_time,
                    ctx_.now - ctx_.timers.get_suspicion_timeout())};
}

bool failure_detector::handle_message(const std::string& sender_name,
                                      std::string_view bytes) {
  auto sender = connected_peers_.find(sender_name);
  if (sender == connected_peers_.end())
    return false;
  peer_message message;
  try {
    message = util::decode<peer_message>(bytes);
  } catch (const util::error_exception&) {
    return false;
  }
  auto& state = get_or_create_peer(sender->second);
  if (message.kind == message_kind::ping) {
    state.last_heartbeat_time = ctx_.now;
    if (!ctx_.is_suspended)
      ctx_.peers.send(sender_name,
                      util::encode(peer_message{message_kind::pong}));
  } else if (message.kind == message_kind::suspended) {
    state.last_pong_time = time_point::min();
  } else if (message.kind == message_kind::pong) {
    state.last_heartbeat_time = state.last_pong_time = ctx_.now;
  } else if (message.kind == message_kind::leader_suspected) {
    state.suspected_epoch = message.epoch;
    state.last_suspicion_time = ctx_.now;
  }
  return message.kind == message_kind::etcd_changed;
}

void failure_detector::announce_change() {
  broadcast({message_kind::etcd_changed});
}

void failure_detector::announce_suspension() {
  broadcast({message_kind::suspended});
}

void failure_detector::broadcast(const peer_message& message) {
  for (const auto& name : std::views::keys(connected_peers_))
    ctx_.peers.send(name, util::encode(message));
}

void failure_detector::observe_snapshot() {
  decltype(peers_) retained;
  auto retain = [&](util::incarnation incarnation) {
    retained.emplace(incarnation, get_or_create_peer(incarnation));
  };
  for (auto incarnation : std::views::values(connected_peers_))
    retain(incarnation);
  for (const auto& [name, registration] : ctx_.snapshot.nodes) {
    retain(registration.node.incarnation);
    if (name != ctx_.self.name)
      ctx_.peers.add_peer_address(registration.node.address);
  }
  if (ctx_.snapshot.leases)
    for (const auto& [name, record] : ctx_.snapshot.leases->records)
      retain(record.lease.holder.incarnation);
  if (ctx_.snapshot.leader)
    retain(ctx_.snapshot.leader->node.incarnation);
  peers_ = std::move(retained);
}

void failure_detector::advance(bool is_leader) {
  const auto& leader = ctx_.snapshot.leader;
  // Only the leader and a follower exchange pings, so other peers accumulate no
  // silence.
  for (const auto& [name, incarnation] : connected_peers_)
    if (!is_leader && (!leader || leader->node.incarnation != incarnation))
      get_or_create_peer(incarnation).last_heartbeat_time = ctx_.now;
  peer_message periodic;
  if (leader && (is_leader || is_leader_suspected()))
    periodic = {is_leader ? message_kind::ping : message_kind::leader_suspected,
                leader->epoch};
  if (std::exchange(periodic_message_, periodic) == periodic
      && ctx_.now < next_broadcast_time_)
    return;
  next_broadcast_time_ = ctx_.now + ctx_.timers.get_ping_interval()
                         - ctx_.timers.get_tick_interval() / 2;
  if (periodic.kind != message_kind::none)
    broadcast(periodic);
}

bool failure_detector::is_connected(const member& node) const {
  auto position = connected_peers_.find(node.name);
  return ctx_.is_self(node)
         || (position != connected_peers_.end()
             && position->second == node.incarnation);
}

duration failure_detector::get_time_since_heartbeat(const member& node) const {
  return ctx_.is_self(node)
           ? duration{}
           : ctx_.now - peers_.at(node.incarnation).last_heartbeat_time;
}

bool failure_detector::is_responsive(const member& node) const {
  return ctx_.is_self(node)
         || is_recent(peers_.at(node.incarnation).last_pong_time);
}

bool failure_detector::is_leader_suspected() const {
  return ctx_.snapshot.leader
         && get_time_since_heartbeat(ctx_.snapshot.leader->node)
              >= ctx_.timers.get_suspicion_timeout();
}

template <class Predicate>
bool failure_detector::holds_for_majority(Predicate predicate) const {
  auto match_count =
    std::ranges::count_if(std::views::values(ctx_.snapshot.nodes), predicate,
                          &node_registration::node);
  return std::cmp_greater(match_count, ctx_.snapshot.nodes.size() / 2);
}

bool failure_detector::can_replace_leader() const {
  // A leader that restores the store would take the leadership back.
  return is_leader_suspected()
         && ctx_.snapshot.leader->backup_version <= ctx_.snapshot.version
         && holds_for_majority([this](const member& node) {
              const auto& state = peers_.at(node.incarnation);
              return ctx_.is_self(node)
                     || (state.suspected_epoch == ctx_.snapshot.leader->epoch
                         && is_recent(state.last_suspicion_time));
            });
}

bool failure_detector::is_majority_unresponsive() const {
  return holds_for_majority(
    [this](const member& node) { return !is_responsive(node); });
}

} // namespace swactor::coordination::etcd
