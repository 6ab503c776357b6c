#include "coordination/raft/lease_grantor.hpp"

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "util/codec.hpp"

namespace swactor::coordination::raft {

namespace {

/// Prevents overflow in sums of times.
constexpr duration max_lease_length = std::chrono::hours{24 * 365};

/// How long the slot of a name without a lease is kept, in lease lengths.
constexpr int idle_slot_lease_count = 10;

} // namespace

lease_grantor::lease_grantor(context& ctx, raft_node& raft, const raft_log& log,
                             const replicated_state& state)
  : ctx_(ctx), raft_(raft), log_(log), state_(state) {
  for (const auto& [name, active] : state_.leases)
    slots_[name].renewal_time = ctx_.now;
}

void lease_grantor::tick() {
  for (auto iter = slots_.begin(); iter != slots_.end();) {
    auto& [name, slot] = *iter;
    const auto* active = find_lease(name);
    if (active != nullptr && !slot.has_pending_change
        && is_expired(slot, *active))
      end_lease(slot, *active);
    auto is_idle = active == nullptr && !slot.has_pending_change
                   && ctx_.now - slot.renewal_time
                        > ctx_.timers.lease * idle_slot_lease_count;
    iter = is_idle ? slots_.erase(iter) : std::next(iter);
  }
}

void lease_grantor::on_request(const member& from,
                               const lease_request& request) {
  if (request.term != log_.get_term() || request.length < duration{}
      || request.length > max_lease_length)
    return;
  pending_lease_request pending{from, request};
  auto [iter, is_new] = slots_.try_emplace(from.name);
  auto& slot = iter->second;
  if (is_new)
    slot.renewal_time = ctx_.now;
  if (std::exchange(slot.last_requester, from.incarnation) != from.incarnation)
    slot.min_attempt = 0;
  if (request.attempt < slot.min_attempt) {
    if (!slot.has_pending_change)
      send_reply(pending, lease_status::refused);
    return;
  }
  slot.min_attempt = request.attempt;
  const auto* active = find_lease(from.name);
  if (active != nullptr && !slot.has_pending_change
      && is_expired(slot, *active))
    end_lease(slot, *active);
  if (!slot.has_pending_change) {
    if (active == nullptr)
      handle_non_holder(slot, pending);
    else if (active->lease.holder.incarnation == from.incarnation)
      handle_holder(slot, *active, pending);
    else
      handle_contender(slot, *active, pending);
  }
  if (slot.has_pending_change)
    slot.deferred_request = std::move(pending);
}

void lease_grantor::handle_non_holder(lease_slot& slot,
                                      const pending_lease_request& pending) {
  const auto& request = pending.request;
  if (request.id != lease_id{}) {
    send_reply(pending, lease_status::refused);
  } else if (request.length == duration{}) {
    send_reply(pending, lease_status::released);
  } else {
    start_lease(slot, pending);
  }
}

void lease_grantor::handle_holder(lease_slot& slot, const lease_record& active,
                                  const pending_lease_request& pending) {
  const auto& request = pending.request;
  if (request.attempt > active.attempt) {
    end_lease(slot, active);
  } else if (request.attempt < active.attempt
             || (request.id != lease_id{} && request.id != active.lease.id)) {
    send_reply(pending, lease_status::refused);
  } else if (request.send_time > slot.renewal_send_time) {
    // Only a later request renews: a duplicate must not keep a lease alive.
    renew_lease(slot, active.lease.id, pending);
  }
}

void lease_grantor::handle_contender(lease_slot& slot,
                                     const lease_record& active,
                                     const pending_lease_request& pending) {
  if (pending.request.id != lease_id{}
      || pending.request.length == duration{}) {
    handle_non_holder(slot, pending);
  } else if (slot.contender != pending.from.incarnation) {
    slot.contender = pending.from.incarnation;
    slot.contention_start = ctx_.now;
  } else if (slot.renewal_time - slot.contention_start > active.lease.length) {
    send_reply(pending, lease_status::name_taken);
  }
}

void lease_grantor::on_lease_changed(const std::string& name) {
  auto& slot = slots_[name];
  slot.has_pending_change = false;
  slot.renewal_time = ctx_.now;
  slot.renewal_send_time = duration::min();
  slot.contender = {};
  if (!slot.deferred_request)
    return;
  auto pending = std::move(*slot.deferred_request);
  slot.deferred_request.reset();
  on_request(pending.from, pending.request);
}

void lease_grantor::send_confirmed_grants() {
  while (!pending_grants_.empty()
         && raft_.get_replicator().is_quorum_confirmed(
           pending_grants_.front().quorum_sequence)) {
    const auto& [quorum_sequence, pending, id] = pending_grants_.front();
    const auto* active = find_lease(pending.from.name);
    if (active != nullptr && active->lease.id == id
        && !slots_.at(pending.from.name).has_pending_change)
      send_reply(pending, lease_status::granted, id);
    pending_grants_.pop_front();
  }
}

bool lease_grantor::is_expired(const lease_slot& slot,
                               const lease_record& active) const {
  // The lock on the data directory proves that an earlier incarnation has
  // exited.
  if (ctx_.settings.is_single_node
      && active.lease.holder.name == ctx_.self.name)
    return active.lease.holder.incarnation != ctx_.self.incarnation;
  return ctx_.now - slot.renewal_time
         >= timing::add_clock_drift(active.lease.length);
}

void lease_grantor::start_lease(lease_slot& slot,
                                const pending_lease_request& pending) {
  const auto& [from, request] = pending;
  lease_id id{ctx_.owner.cluster.timestamp_us + log_.get_last_index() + 1};
  propose_change(slot,
                 lease_record{{id, from, request.length}, request.attempt});
}

void lease_grantor::renew_lease(lease_slot& slot, lease_id id,
                                const pending_lease_request& pending) {
  slot.renewal_send_time = pending.request.send_time;
  slot.renewal_time = ctx_.now;
  pending_grants_.push_back(
    {raft_.get_replicator().request_quorum_check(), pending, id});
}

void lease_grantor::end_lease(lease_slot& slot, const lease_record& active) {
  const auto& holder = active.lease.holder;
  propose_change(slot, lease_end{holder.name, active.lease.id});
  // A late duplicate of the request that started this lease must not start
  // another.
  if (slot.last_requester == holder.incarnation)
    slot.min_attempt = std::max(slot.min_attempt, active.attempt + 1);
}

void lease_grantor::propose_change(lease_slot& slot, const command& change) {
  raft_.get_replicator().propose_command(util::encode(change));
  slot.has_pending_change = true;
}

void lease_grantor::send_reply(const pending_lease_request& pending,
                               lease_status status, lease_id id) {
  ctx_.send(pending.from.name,
            lease_reply{pending.from.incarnation, pending.request, status, id});
}

const lease_record* lease_grantor::find_lease(const std::string& name) const {
  auto iter = state_.leases.find(name);
  return iter == state_.leases.end() ? nullptr : &iter->second;
}

} // namespace swactor::coordination::raft
