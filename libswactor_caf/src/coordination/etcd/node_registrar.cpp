#include "coordination/etcd/node_registrar.hpp"

#include "util/codec.hpp"

namespace swactor::coordination::etcd {

void node_registrar::observe_snapshot() {
  const auto& snapshot = ctx_.snapshot;
  if (snapshot.leases && snapshot.find_registration(ctx_.self) != nullptr)
    has_joined_ = true;
  auto position = snapshot.nodes.find(ctx_.self.name);
  if (position == snapshot.nodes.end() || ctx_.is_self(position->second.node)) {
    duplicate_ = {};
    return;
  }
  const auto& other = position->second;
  if (duplicate_.incarnation != other.node.incarnation
      || duplicate_.raft_term != snapshot.raft_term)
    duplicate_ = {other.node.incarnation, snapshot.raft_term, ctx_.now};
  duplicate_.is_alive = ctx_.snapshot_time - duplicate_.since > 2 * other.ttl;
  // A node that has joined waits, and registers again once the name is free.
  if (duplicate_.is_alive && !has_joined_)
    throw util::error_exception{errc::name_taken, describe_name_conflict()};
}

void node_registrar::renew_etcd_lease() {
  const auto* registration = ctx_.snapshot.find_registration(ctx_.self);
  if (registration == nullptr || !slot_.is_free()
      || ctx_.now < next_keep_alive_time_)
    return;
  // If the etcd lease has expired, the next read shows that.
  slot_.send_request(lease_keep_alive{registration->etcd_lease},
                     ctx_.timers.get_request_timeout(),
                     [this, send_time = ctx_.now](const response& reply) {
                       if (!reply.error)
                         next_keep_alive_time_ =
                           send_time + ctx_.timers.get_poll_interval();
                     });
}

txn node_registrar::make_registration_txn(const response& grant) const {
  auto key = ctx_.keys.nodes + ctx_.self.name;
  node_registration registration{ctx_.self, ctx_.timers.lease, grant.ttl};
  return {{ctx_.snapshot.make_unchanged_compare(key)},
          {put{key, util::encode(registration), grant.etcd_lease}}};
}

std::string node_registrar::describe_name_conflict() const {
  return std::format(
    "another running node is named {}, at {}: give each node its own name",
    quote(ctx_.self.name),
    to_string(ctx_.snapshot.nodes.at(ctx_.self.name).node.address));
}

} // namespace swactor::coordination::etcd
