#include "coordination/etcd/data_loss_guard.hpp"

namespace swactor::coordination::etcd {

bool data_loss_guard::observe_snapshot(const cluster_snapshot& latest,
                                       time_point send_time,
                                       store_version committed_version) {
  if (latest.leases) {
    ctx_.observe_timestamp(latest.leases->timestamp);
    for (const auto& [name, record] : latest.leases->records)
      longest_lease_ = std::max(longest_lease_, record.lease.length);
  }
  ctx_.observe_timestamp(std::to_underlying(latest.version.epoch));
  const auto& previous = ctx_.snapshot;
  bool has_lost_data =
    latest.revision < previous.revision
    || latest.version < std::max(previous.version, committed_version)
    || (previous.leases
        && (!latest.leases
            || latest.leases->timestamp < previous.leases->timestamp));
  if (ctx_.snapshot_time == time_point::min())
    startup_grace_end_ = ctx_.now + longest_lease_;
  else if (has_lost_data || has_failed_read_
           || latest.raft_term != previous.raft_term
           || send_time - ctx_.snapshot_time
                > 2 * ctx_.timers.get_renewal_interval())
    grace_end_ = ctx_.now + longest_lease_;
  has_failed_read_ = false;
  // The leader that granted this lease has accounted for any earlier loss.
  if (latest.find_lease_record(ctx_.self) != nullptr)
    startup_grace_end_ = time_point::min();
  if (backup_.version != store_version{}
      && latest.version.epoch > backup_.version.epoch)
    set_backup({});
  return has_lost_data;
}

duration data_loss_guard::get_grace_period() const {
  // Without a lease table, a new cluster is indistinguishable from a wiped one.
  if (!ctx_.snapshot.leases)
    return longest_lease_;
  return std::chrono::ceil<std::chrono::milliseconds>(
    std::max({startup_grace_end_, grace_end_, ctx_.now}) - ctx_.now);
}

void data_loss_guard::set_backup(store_copy backup) {
  ctx_.tasks.destroy_in_background(std::exchange(backup_, std::move(backup)));
}

bool data_loss_guard::must_restore() const {
  const auto& snapshot = ctx_.snapshot;
  return backup_.version > snapshot.version
         && (!snapshot.leader
             || backup_.version > snapshot.leader->backup_version);
}

} // namespace swactor::coordination::etcd
