#include "coordination/etcd/etcd_coordinator.hpp"

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "util/error.hpp"

namespace swactor::coordination::etcd {

namespace {

util::error make_no_voters_error() {
  return util::error{
    errc::refused,
    "this cluster coordinates through etcd, so any node may lead and there are "
    "no voters to change; change etcd's own members with 'etcdctl member'"};
}

} // namespace

template <class Event>
void etcd_coordinator::handle_event(time_point now, const Event& event) {
  ctx_.set_time(now);
  if (fatal_error_)
    return;
  try {
    event();
    advance();
  } catch (const util::error_exception& cause) {
    fatal_error_ = cause.get_error();
    election_.step_down();
    ctx_.events.on_failure(cause.get_error());
  }
}

etcd_coordinator::etcd_coordinator(settings config, client& etcd,
                                   network& peers, task_runner& tasks,
                                   coordination::observer& events)
  : ctx_(std::move(config), etcd, peers, tasks, events) {
  ctx_.dispatch = [this](time_point now, const auto& event) {
    handle_event(now, event);
  };
  ctx_.on_task_done = [this](time_point now) { tick(now); };
}

void etcd_coordinator::advance() {
  if (ctx_.is_snapshot_stale())
    election_.step_down();
  detector_.advance(election_.is_leader());
  if (live_slot_.is_free() && !has_left_
      && (ctx_.now >= next_read_time_ || plan_change()))
    read_snapshot();
  registrar_.renew_etcd_lease();
  election_.advance();
  reporter_.report_changes();
}

// -- events -------------------------------------------------------------------

void etcd_coordinator::tick(time_point now) {
  handle_event(now, [] {});
}

std::string etcd_coordinator::get_cluster_identity() const {
  return classifier_.format_identity(
    !ctx_.is_snapshot_stale() && ctx_.snapshot.find_registration(ctx_.self));
}

coordination::affiliation
etcd_coordinator::classify_peer(const member& peer, std::string_view identity,
                                bool, time_point now) {
  ctx_.set_time(now);
  auto result = classifier_.classify(peer, identity);
  if (result.needs_read)
    handle_event(now, [&] { next_read_time_ = now; });
  return result.affiliation;
}

void etcd_coordinator::set_suspended(bool is_suspended, time_point now) {
  handle_event(now, [&] {
    if (std::exchange(ctx_.is_suspended, is_suspended) == is_suspended)
      return;
    next_read_time_ = now;
    if (is_suspended) {
      detector_.announce_suspension();
      election_.resign(
        util::error{errc::unavailable, "this node is suspended"});
    }
  });
}

void etcd_coordinator::on_peer_connected(const member& peer, time_point now) {
  handle_event(now, [&] {
    detector_.on_peer_connected(peer);
    if (ctx_.snapshot.find_registration(peer) == nullptr)
      next_read_time_ = now;
  });
}

void etcd_coordinator::on_peer_disconnected(const std::string& name,
                                            time_point now) {
  handle_event(now, [&] { detector_.on_peer_disconnected(name); });
}

void etcd_coordinator::on_message(const std::string& sender_name,
                                  std::string_view bytes, time_point now) {
  handle_event(now, [&] {
    if (detector_.handle_message(sender_name, bytes))
      next_read_time_ = now;
  });
}

void etcd_coordinator::write(epoch write_epoch,
                             std::vector<store_change> changes,
                             time_point now) {
  handle_event(now, [&] {
    if (auto* leader = election_.get_leader_state();
        leader != nullptr && leader->is_elected()
        && leader->get_epoch() == write_epoch)
      leader->store.write(std::move(changes));
  });
}

void etcd_coordinator::release_lease(lease_id id, time_point now) {
  handle_event(now, [&] {
    lease_.release(id);
    next_read_time_ = now;
  });
}

void etcd_coordinator::leave(time_point now) {
  handle_event(now, [&] {
    lease_.leave();
    next_read_time_ = now;
  });
}

void etcd_coordinator::add_voter(const std::string&, callback done,
                                 time_point) {
  done(make_no_voters_error());
}

void etcd_coordinator::remove_voter(const std::string&, callback done,
                                    time_point) {
  done(make_no_voters_error());
}

bool etcd_coordinator::has_left() const {
  return lease_.is_leaving()
         && (has_left_ || fatal_error_ || !reporter_.describe_error().empty());
}

cluster_view etcd_coordinator::get_view() const {
  cluster_view result;
  if (fatal_error_)
    result.no_leader_reason = fatal_error_.message;
  else if (reporter_.get_leader_name().empty())
    result.no_leader_reason = reporter_.describe_missing_leader();
  else
    result.leader = reporter_.get_leader_name();
  for (const auto& [name, registration] : ctx_.snapshot.nodes)
    result.voters.push_back({name, registration.node.address,
                             detector_.is_connected(registration.node)});
  return result;
}

// -- the live keys ------------------------------------------------------------

void etcd_coordinator::read_snapshot() {
  next_read_time_ = ctx_.now + ctx_.timers.get_poll_interval();
  const auto* leader = election_.get_leader_state();
  auto committed_version =
    leader ? leader->store.get_committed().version : store_version{};
  auto on_response = [this, send_time = ctx_.now,
                      committed_version](const response& reply) {
    ctx_.read_error = reply.error;
    cluster_snapshot latest{ctx_.keys, reply};
    // A later version may lead this cluster, and must not be overwritten.
    if (!registrar_.has_joined()
        && latest.malformed_keys.contains(ctx_.keys.leases)) {
      ctx_.read_error = util::error{
        errc::refused,
        "key {} is malformed, or was written by a later version; upgrade "
        "this node, or delete that key, which holds only leases",
        quote(ctx_.keys.leases)};
      live_slot_.release(ctx_.read_error);
    }
    if (ctx_.read_error) {
      loss_guard_.record_failed_read();
      next_read_time_ = ctx_.now;
      return;
    }
    if (loss_guard_.observe_snapshot(latest, send_time, committed_version))
      election_.handle_data_loss(latest);
    apply_snapshot(std::move(latest), send_time);
  };
  live_slot_.send_request(cluster_snapshot::make_read_txn(ctx_.keys),
                          ctx_.timers.get_request_timeout(), on_response);
}

void etcd_coordinator::apply_snapshot(cluster_snapshot latest,
                                      time_point send_time) {
  for (const auto& key : latest.malformed_keys)
    if (!ctx_.snapshot.malformed_keys.contains(key))
      ctx_.log(log_level::warning, "ignoring the malformed etcd key {}",
               quote(key));
  ctx_.snapshot = std::move(latest);
  ctx_.snapshot_time = send_time;
  registrar_.observe_snapshot();
  detector_.observe_snapshot();
  classifier_.erase_expired_peers();
  lease_.acquire_or_renew_lease(send_time);
  election_.observe_snapshot();
  if (auto change = plan_change())
    return send_change(std::move(*change));
  ctx_.change_error = {};
  has_left_ = lease_.has_released_last_lease();
}

std::optional<request> etcd_coordinator::plan_change() {
  const auto& snapshot = ctx_.snapshot;
  const auto* registration = snapshot.find_registration(ctx_.self);
  auto* leader = election_.get_leader_state();
  // The registration is deleted first, so that no new lease follows the
  // released lease.
  if (registration != nullptr && lease_.has_released_last_lease())
    return lease_revoke{registration->etcd_lease};
  // Unlike a txn, this deletes the leader key even when etcd is full.
  if (leader == nullptr && snapshot.leader
      && ctx_.is_self(snapshot.leader->node))
    return lease_revoke{snapshot.leader->etcd_lease};
  if (!lease_.is_leaving() && !snapshot.nodes.contains(ctx_.self.name))
    return lease_grant{ctx_.timers.get_registration_ttl()};
  if (leader != nullptr && snapshot.leases)
    return leader->plan_lease_changes(*snapshot.leases,
                                      lease_.has_unused_lease());
  if (auto release = lease_.plan_release())
    return release;
  if (registration != nullptr && !lease_.is_leaving() && !ctx_.is_suspended)
    return election_.plan_campaign(registration->etcd_lease);
  return std::nullopt;
}

void etcd_coordinator::send_change(request change) {
  bool is_revoke = std::holds_alternative<lease_revoke>(change);
  if (is_revoke)
    election_.step_down();
  auto on_response = [this, is_revoke, change](const response& reply) {
    next_read_time_ = ctx_.now;
    if (reply.etcd_lease != etcd_lease_id{})
      return send_change(registrar_.make_registration_txn(reply));
    ctx_.change_error = reply.error;
    if (reply.error.code == errc::refused)
      election_.resign(reply.error);
    if (const auto* rejected = std::get_if<txn>(&change);
        rejected != nullptr && reply.error.code == errc::storage)
      send_deletes(*rejected);
    if (!reply.error && (reply.succeeded || is_revoke))
      detector_.announce_change();
  };
  live_slot_.send_request(std::move(change),
                          2 * ctx_.timers.get_request_timeout(),
                          std::move(on_response));
}

void etcd_coordinator::send_deletes(txn rejected) {
  if (auto* leader = election_.get_leader_state())
    leader->end_expired_leases();
  // A full etcd still deletes grant keys, which evicts their holders.
  std::erase_if(rejected.success, [](const operation& request_op) {
    return !std::holds_alternative<delete_range>(request_op);
  });
  if (rejected.success.empty())
    return;
  live_slot_.send_request(std::move(rejected),
                          2 * ctx_.timers.get_request_timeout(),
                          [this](const response& reply) {
                            if (reply.succeeded)
                              detector_.announce_change();
                          });
}

} // namespace swactor::coordination::etcd
