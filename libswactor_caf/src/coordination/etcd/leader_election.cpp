#include "coordination/etcd/leader_election.hpp"

#include "util/codec.hpp"

namespace swactor::coordination::etcd {

std::string describe_full_etcd(const util::error& cause) {
  return std::format("etcd is full: {}; compact and defragment it or raise "
                     "--quota-backend-bytes, then run 'etcdctl alarm disarm'",
                     cause.message);
}

std::optional<request>
leader_election::plan_campaign(etcd_lease_id etcd_lease) {
  const auto& snapshot = ctx_.snapshot;
  if (snapshot.leader && !detector_.can_replace_leader()
      && !loss_guard_.must_restore())
    return std::nullopt;
  lease_table table;
  if (snapshot.leases)
    table = static_cast<const lease_table&>(*snapshot.leases);
  table.grace_period =
    std::max(table.grace_period, loss_guard_.get_grace_period());
  table.timestamp = ctx_.next_timestamp();
  table.epoch = epoch{table.timestamp};
  auto result = snapshot.make_lease_table_txn(ctx_.keys, table);
  result.compares.push_back(snapshot.make_unchanged_compare(ctx_.keys.version));
  leader_record record{.node = ctx_.self,
                       .epoch = table.epoch,
                       .backup_version = loss_guard_.get_backup().version};
  result.success.emplace_back(
    put{ctx_.keys.leader, util::encode(record), etcd_lease});
  return result;
}

void leader_election::observe_snapshot() {
  const auto& leader = ctx_.snapshot.leader;
  const auto& leases = ctx_.snapshot.leases;
  if (!leader || !leases)
    return step_down();
  if (state_ && state_->get_epoch() != leader->epoch)
    step_down();
  if (ctx_.is_self(leader->node) && leader->epoch > last_led_epoch_
      && !ctx_.is_suspended) {
    last_led_epoch_ = leader->epoch;
    state_.emplace(ctx_, detector_, *leader, loss_guard_.get_backup());
    if (leases->grace_period != duration{})
      ctx_.log(log_level::info,
               "waiting {} for the expiry of leases that etcd may have lost",
               swactor::to_string(leases->grace_period));
  }
  if (state_)
    state_->observe_lease_table(*leases);
}

void leader_election::handle_data_loss(const cluster_snapshot& latest) {
  ctx_.log(log_level::warning, "etcd has lost data of this cluster: its keys "
                               "were deleted, or it was wiped or restored");
  step_down();
  // The restored leader key predates the data loss and has no lease grace
  // period, so this node must not resume that epoch.
  if (latest.leader)
    last_led_epoch_ = std::max(last_led_epoch_, latest.leader->epoch);
}

void leader_election::advance() {
  send_store_txn();
  if (state_)
    state_->advance();
}

void leader_election::step_down() {
  if (state_ && state_->is_elected())
    ctx_.events.on_deposed();
  if (state_ && state_->store.is_loaded())
    loss_guard_.set_backup(state_->store.get_committed());
  state_.reset();
  store_failing_since_ = never;
  space_error_ = {};
  load_error_ = {};
}

void leader_election::resign(const util::error& cause) {
  if (state_)
    ctx_.log(log_level::warning, "resigning as leader: {}", cause.message);
  step_down();
}

void leader_election::send_store_txn() try {
  if (!state_ || !store_slot_.is_free() || load_error_)
    return;
  const auto* next = state_->store.get_next_txn();
  if (next == nullptr)
    return;
  // A large page may need more time than the first attempt had.
  auto timeout =
    ctx_.timers.get_request_timeout() * (store_failing_since_ == never ? 2 : 4);
  store_slot_.send_request(
    *next, timeout,
    [this, send_epoch = state_->get_epoch()](const response& reply) {
      if (state_ && state_->get_epoch() == send_epoch)
        handle_store_response(reply);
    });
} catch (const util::error_exception& cause) {
  handle_corrupt_store(cause.get_error());
}

void leader_election::handle_store_response(const response& reply) try {
  const auto& error = reply.error;
  // No other node can be elected while etcd is full, so the leader stays.
  bool is_full = error.code == errc::storage;
  store_failing_since_ =
    error && !is_full ? std::min(store_failing_since_, ctx_.now) : never;
  if (error.code == errc::refused
      || store_failing_since_ < ctx_.now - ctx_.timers.lease) {
    ctx_.change_error = error;
    return resign(error);
  }
  if (is_full ? !space_error_ : space_error_ && !error) {
    space_error_ = is_full
                     ? util::error{errc::storage, describe_full_etcd(error)}
                     : util::error{};
    if (state_->is_elected())
      ctx_.events.on_store_error_changed(space_error_);
  }
  if (!error && !state_->store.handle_response(reply))
    step_down();
} catch (const util::error_exception& cause) {
  handle_corrupt_store(cause.get_error());
}

void leader_election::handle_corrupt_store(const util::error& cause) {
  // If the store cannot be loaded, no other node could load it either. This
  // node keeps the leader key, so that leases and children continue.
  if (state_ && state_->is_elected())
    resign(cause);
  else
    load_error_ = cause;
}

} // namespace swactor::coordination::etcd
