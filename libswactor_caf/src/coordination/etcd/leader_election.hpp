#pragma once

#include "coordination/etcd/data_loss_guard.hpp"
#include "coordination/etcd/leader_state.hpp"
#include "coordination/etcd/request_slot.hpp"

namespace swactor::coordination::etcd {

/// Returns `cause`, which says that etcd is full, with the remedy.
std::string describe_full_etcd(const util::error& cause);

/// Acquires and gives up the leadership. It owns the `leader_state` while this
/// node holds the leader key, and resigns if the store cannot be written.
class leader_election {
public:
  leader_election(context& ctx, const failure_detector& detector,
                  data_loss_guard& loss_guard)
    : ctx_(ctx), detector_(detector), loss_guard_(loss_guard) {}

  bool is_leader() const {
    return state_.has_value();
  }

  /// Returns null unless `is_leader()`.
  leader_state* get_leader_state() {
    return state_ ? &*state_ : nullptr;
  }

  /// Returns the txn that makes this node the leader, if it should campaign.
  /// @param etcd_lease The etcd lease of this node's registration.
  std::optional<request> plan_campaign(etcd_lease_id etcd_lease);

  /// Assumes or ends the leadership according to a new `context::snapshot`.
  void observe_snapshot();

  /// Steps down, because etcd has lost data before `latest`.
  void handle_data_loss(const cluster_snapshot& latest);

  /// Sends the store's next txn, and reports the election once it is complete.
  void advance();

  /// Ends the leadership, if any, and keeps the store as a backup.
  void step_down();

  /// Like `step_down`, and logs `cause`.
  void resign(const util::error& cause);

  /// Set while etcd has no space for the outstanding writes.
  const util::error& get_space_error() const {
    return space_error_;
  }

  /// Set while this node holds the leader key but cannot load the store.
  const util::error& get_load_error() const {
    return load_error_;
  }

private:
  void send_store_txn();
  void handle_store_response(const response& reply);
  void handle_corrupt_store(const util::error& cause);

  context& ctx_;
  const failure_detector& detector_;
  data_loss_guard& loss_guard_;
  std::optional<leader_state> state_;
  /// This incarnation leads only in later epochs.
  epoch last_led_epoch_{};
  request_slot store_slot_{ctx_};
  /// Since when the store's txns have been failing.
  time_point store_failing_since_ = never;
  util::error space_error_;
  util::error load_error_;
};

} // namespace swactor::coordination::etcd
