#include "coordination/etcd/lease_client.hpp"

#include "coordination/ids.hpp"

namespace swactor::coordination::etcd {

void lease_client::acquire_or_renew_lease(time_point send_time) {
  const auto* record = ctx_.snapshot.find_lease_record(ctx_.self);
  auto expiry = send_time + ctx_.timers.lease;
  if (held_id_ == lease_id{}) {
    // No child could start under a new lease that is already within its fencing
    // margin.
    if (record == nullptr || is_unusable(*record)
        || expiry <= ctx_.now + ctx_.timers.get_fencing_margin())
      return;
    held_id_ = record->lease.id;
  } else if (ctx_.now >= expiry_) {
    return;
  } else if (record == nullptr || record->lease.id != held_id_
             || record->is_evicted) {
    expiry_ = ctx_.now;
    ctx_.log(log_level::warning, "{}",
             record != nullptr && record->is_evicted
               ? "the leader has evicted this node"
               : "etcd no longer has this node's lease");
    return ctx_.events.on_lease_refused(held_id_);
  }
  if (ctx_.is_suspended)
    return;
  expiry_ = expiry;
  ctx_.events.on_lease_granted(held_id_, expiry_);
}

void lease_client::release(lease_id id) {
  if (id == held_id_ && id != lease_id{})
    released_id_ = std::exchange(held_id_, {});
}

bool lease_client::is_unusable(const lease_record& record) const {
  return held_id_ == lease_id{}
         && (is_leaving_ || ctx_.is_suspended || record.is_evicted
             || record.lease.id <= released_id_);
}

bool lease_client::has_unused_lease() const {
  const auto* record = ctx_.snapshot.find_lease_record(ctx_.self);
  return record != nullptr && is_unusable(*record);
}

std::optional<request> lease_client::plan_release() const {
  if (!ctx_.snapshot.leases || !has_unused_lease())
    return std::nullopt;
  lease_table updated = static_cast<const lease_table&>(*ctx_.snapshot.leases);
  updated.records.erase(ctx_.self.name);
  return ctx_.snapshot.make_lease_table_txn(ctx_.keys, updated);
}

} // namespace swactor::coordination::etcd
