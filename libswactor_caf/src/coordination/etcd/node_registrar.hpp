#pragma once

#include "coordination/etcd/request_slot.hpp"

namespace swactor::coordination::etcd {

/// Maintains this node's key `nodes/NAME`: keeps its etcd lease alive, and
/// detects another process that has registered the same name.
class node_registrar {
public:
  explicit node_registrar(context& ctx) : ctx_(ctx) {}

  /// Inspects a new `context::snapshot`.
  /// @throws error_exception on a name conflict, unless `has_joined()`.
  void observe_snapshot();

  /// Sends a keep-alive if one is due.
  void renew_etcd_lease();

  /// Returns the txn that registers this node, if its key is still absent or
  /// malformed.
  /// @param grant The response to a `lease_grant`.
  txn make_registration_txn(const response& grant) const;

  /// Tells whether this incarnation has ever been registered together with a
  /// readable lease table.
  bool has_joined() const {
    return has_joined_;
  }

  bool has_name_conflict() const {
    return duplicate_.is_alive;
  }

  /// @pre `has_name_conflict()`
  std::string describe_name_conflict() const;

private:
  /// Another incarnation that is registered under this node's name.
  struct duplicate_registration {
    util::incarnation incarnation{};
    uint64_t raft_term = 0;
    /// When the registration was first observed in `raft_term`. An election
    /// within etcd extends all etcd leases.
    time_point since;
    /// Whether the registration has outlived its TTL, and so was renewed.
    bool is_alive = false;
  };

  context& ctx_;
  request_slot slot_{ctx_};
  time_point next_keep_alive_time_ = time_point::min();
  duplicate_registration duplicate_;
  bool has_joined_ = false;
};

} // namespace swactor::coordination::etcd
