#pragma once

#include "coordination/etcd/chunked_log.hpp"

namespace swactor::coordination::etcd {

/// Keeps a wipe or a restore of etcd from ending leases early, and from losing
/// writes that a running node has committed.
///
/// A lease that etcd has lost cannot be renewed, so it ends within one lease
/// length of the loss. A node cannot always detect a loss, since it may never
/// have read the lost data. It therefore assumes a loss whenever its reads were
/// interrupted, and before its first read.
class data_loss_guard {
public:
  explicit data_loss_guard(context& ctx)
    : ctx_(ctx), longest_lease_(ctx.timers.lease) {}

  void record_failed_read() {
    has_failed_read_ = true;
  }

  /// Inspects `latest` before it replaces `context::snapshot`.
  /// @param send_time When the read was sent.
  /// @param committed_version The version that this node had committed as
  /// leader by `send_time`.
  /// @returns Whether etcd has certainly lost data.
  bool observe_snapshot(const cluster_snapshot& latest, time_point send_time,
                        store_version committed_version);

  /// Returns how long a leader that is elected now must wait for leases that
  /// are missing from the lease table.
  duration get_grace_period() const;

  /// Keeps a former leader's store until a later leader has written.
  void set_backup(store_copy backup);

  const store_copy& get_backup() const {
    return backup_;
  }

  /// Tells whether the backup is newer than both etcd's store and the leader's
  /// backup. This node must then take the leadership, and restore it.
  bool must_restore() const;

private:
  context& ctx_;
  /// The longest lease that this node knows of.
  duration longest_lease_;
  /// The latest end of a lease that etcd lost before this node's first read.
  time_point startup_grace_end_ = time_point::min();
  /// The same for a loss after the first read.
  time_point grace_end_ = time_point::min();
  bool has_failed_read_ = false;
  store_copy backup_;
};

} // namespace swactor::coordination::etcd
