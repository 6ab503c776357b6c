#pragma once

#include "coordination/etcd/context.hpp"
#include "coordination/ids.hpp"

namespace swactor::coordination::etcd {

/// This node's lease. A renewal is a read that finds the lease in the lease
/// table and not evicted. The renewal counts from when that read was sent, so
/// the lease has ended one lease length after any node has observed the
/// eviction.
class lease_client {
public:
  explicit lease_client(context& ctx) : ctx_(ctx) {}

  /// Acquires or renews the lease from a new snapshot, which was requested at
  /// `send_time`.
  void acquire_or_renew_lease(time_point send_time);

  void release(lease_id id);

  void leave() {
    is_leaving_ = true;
  }

  bool is_leaving() const {
    return is_leaving_;
  }

  /// Tells whether the node is leaving, and has released its last lease.
  bool has_released_last_lease() const {
    return is_leaving_ && held_id_ == lease_id{};
  }

  /// Tells whether the lease table has a lease that this node must release.
  bool has_unused_lease() const;

  /// Returns the txn that removes this node's unused lease from the lease
  /// table, if there is such a lease.
  std::optional<request> plan_release() const;

private:
  bool is_unusable(const lease_record& record) const;

  context& ctx_;
  /// The lease that was granted and not yet released.
  lease_id held_id_{};
  /// From this time on, `held_id_` is not renewed.
  time_point expiry_;
  /// The ids of later leases are larger.
  lease_id released_id_{};
  bool is_leaving_ = false;
};

} // namespace swactor::coordination::etcd
