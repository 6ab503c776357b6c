#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/etcd/chunked_log.hpp"
#include "coordination/etcd/failure_detector.hpp"
#include "coordination/ids.hpp"

namespace swactor::coordination::etcd {

/// The state of a leader for one epoch. It grants leases, evicts their holders,
/// waits for evicted leases to expire, and owns the store.
class leader_state {
public:
  leader_state(context& ctx, const failure_detector& detector,
               const stored<leader_record>& own_record,
               const store_copy& backup);

  coordination::epoch get_epoch() const {
    return epoch_;
  }

  bool is_elected() const {
    return is_elected_;
  }

  /// Reports the leases that have changed in a new snapshot of this epoch.
  void observe_lease_table(const lease_table& table);

  /// Reports the election, once the store is loaded and the grace period is
  /// over.
  void advance();

  /// Returns the txn for the changes to the lease table that are due, if any.
  /// @param releases_own_lease Whether to remove this node's own lease too.
  std::optional<request> plan_lease_changes(const lease_table& table,
                                            bool releases_own_lease);

  /// Reports the end of the leases that were evicted one lease length ago,
  /// although they are still in the lease table. A later leader waits for them
  /// again.
  void end_expired_leases();

  chunked_log store;

private:
  struct watched_lease {
    coordination::lease lease;
    /// When the holder was first observed to be unregistered.
    time_point absent_since = never;
    /// When the lease was first observed to be evicted.
    time_point evicted_since = never;
    /// Whether `end_expired_leases` has reported its end.
    bool has_ended = false;
  };

  bool has_expired(const watched_lease& watched) const;

  context& ctx_;
  const failure_detector& detector_;
  coordination::epoch epoch_;
  /// The grace period counts from here, since the time that an earlier leader
  /// has waited is unknown.
  time_point start_time_;
  std::map<lease_id, watched_lease> leases_;
  bool is_in_grace_period_ = true;
  bool is_elected_ = false;
};

} // namespace swactor::coordination::etcd
