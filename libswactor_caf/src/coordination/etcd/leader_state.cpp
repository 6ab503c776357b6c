#include "coordination/etcd/leader_state.hpp"

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"

namespace swactor::coordination::etcd {

namespace {

/// Each grant adds a compare, and by default etcd accepts 128 in one txn.
constexpr size_t max_grants_per_txn = 32;

} // namespace

leader_state::leader_state(context& ctx, const failure_detector& detector,
                           const stored<leader_record>& own_record,
                           const store_copy& backup)
  : store(ctx, own_record, backup),
    ctx_(ctx),
    detector_(detector),
    epoch_(own_record.epoch),
    start_time_(ctx.now) {}

void leader_state::observe_lease_table(const lease_table& table) {
  is_in_grace_period_ = table.grace_period != duration{};
  std::erase_if(leases_, [this](const auto& pair) {
    const auto& [id, watched] = pair;
    const auto* record = ctx_.snapshot.find_lease_record(watched.lease.holder);
    bool is_removed = record == nullptr || record->lease.id != id;
    if (is_removed && is_elected_ && !watched.has_ended)
      ctx_.events.on_lease_ended(id);
    return is_removed;
  });
  for (const auto& [name, record] : table.records) {
    auto [position, is_new] =
      leases_.try_emplace(record.lease.id, watched_lease{record.lease});
    if (is_new && is_elected_)
      ctx_.events.on_lease_started(record.lease);
    auto& watched = position->second;
    watched.absent_since =
      ctx_.snapshot.find_registration(watched.lease.holder) != nullptr
        ? never
        : std::min(watched.absent_since, ctx_.now);
    // A restore of etcd can undo an eviction, and the holder may then renew.
    if (!record.is_evicted) {
      watched.evicted_since = never;
    } else if (watched.evicted_since == never) {
      watched.evicted_since = ctx_.now;
      ctx_.log(log_level::warning, "evicted node {}, which {}", quote(name),
               watched.absent_since == never
                 ? "does not answer the leader's pings"
                 : "is no longer registered in etcd");
    }
  }
}

void leader_state::advance() {
  if (is_elected_ || is_in_grace_period_ || !store.is_loaded())
    return;
  is_elected_ = true;
  leader_snapshot initial_state{epoch_,
                                store.get_committed().chunks.get_snapshot(),
                                {},
                                fencing_token{ctx_.next_timestamp()}};
  for (const auto& [id, watched] : leases_)
    initial_state.leases.push_back(watched.lease);
  ctx_.events.on_elected(std::move(initial_state));
}

bool leader_state::has_expired(const watched_lease& watched) const {
  return watched.evicted_since
         <= ctx_.now - timing::add_clock_drift(watched.lease.length);
}

void leader_state::end_expired_leases() {
  for (auto& [id, watched] : leases_)
    if (is_elected_ && has_expired(watched)
        && !std::exchange(watched.has_ended, true))
      ctx_.events.on_lease_ended(id);
}

std::optional<request>
leader_state::plan_lease_changes(const lease_table& table,
                                 bool releases_own_lease) {
  auto has_elapsed = [this](time_point since, duration length) {
    return since <= ctx_.now - length;
  };
  // If a majority is unresponsive, it gets time to elect another leader.
  auto silence_timeout = ctx_.timers.get_eviction_timeout()
                         + (detector_.is_majority_unresponsive()
                              ? ctx_.timers.get_reregistration_timeout()
                              : duration{});
  auto updated = table;
  bool is_changed = false;
  for (const auto& [id, watched] : leases_) {
    const auto& holder = watched.lease.holder;
    if (has_expired(watched))
      is_changed = updated.records.erase(holder.name) > 0;
    else if (watched.evicted_since == never
             && (has_elapsed(watched.absent_since,
                             ctx_.timers.get_reregistration_timeout())
                 || detector_.get_time_since_heartbeat(holder)
                      >= silence_timeout))
      is_changed = updated.records.at(holder.name).is_evicted = true;
  }
  if (releases_own_lease) {
    updated.records.erase(ctx_.self.name);
    is_changed = true;
  }
  if (is_in_grace_period_
      && has_elapsed(start_time_,
                     timing::add_clock_drift(updated.grace_period))) {
    updated.grace_period = {};
    is_changed = true;
  }
  // A grant requires the node's registration to be unchanged, since a node that
  // has left would never release the lease.
  std::vector<compare> registration_compares;
  for (const auto& [name, registration] : ctx_.snapshot.nodes) {
    if (table.records.contains(name)
        || !detector_.is_responsive(registration.node)
        || registration_compares.size() == max_grants_per_txn)
      continue;
    updated.records[name] = {.lease = {lease_id{ctx_.next_timestamp()},
                                       registration.node,
                                       registration.lease_length},
                             .has_grant_key = true};
    registration_compares.push_back(
      ctx_.snapshot.make_unchanged_compare(ctx_.keys.nodes + name));
  }
  if (!is_changed && registration_compares.empty())
    return std::nullopt;
  updated.timestamp = ctx_.next_timestamp();
  auto result = ctx_.snapshot.make_lease_table_txn(ctx_.keys, updated);
  std::ranges::move(registration_compares, std::back_inserter(result.compares));
  return result;
}

} // namespace swactor::coordination::etcd
