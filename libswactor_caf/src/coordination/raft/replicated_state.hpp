#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"

#include <variant>

namespace swactor::coordination::raft {

/// Changes to the store. A large write spans several entries, and takes effect
/// with its last one.
struct store_write {
  std::vector<store_change> changes;
  bool is_first = true;
  bool is_last = true;

  SWACTOR_FIELDS(changes, is_first, is_last)
};

/// A lease, and the `lease_request::attempt` that acquired it. As a command,
/// starts the lease.
struct lease_record {
  coordination::lease lease;
  uint64_t attempt = 0;

  SWACTOR_FIELDS(lease, attempt)
};

struct lease_end {
  std::string holder;
  lease_id id{};

  SWACTOR_FIELDS(holder, id)
};

/// Sets `replicated_state::lease_grace_period`.
struct lease_grace_period_change {
  duration length{};

  SWACTOR_FIELDS(length)
};

using command =
  std::variant<store_write, lease_record, lease_end, lease_grace_period_change>;

/// The part of the replicated state that a voter keeps decoded. The store stays
/// encoded: see `encoded_state.hpp`.
struct replicated_state {
  /// The leases that have not ended, by their holder's name.
  std::map<std::string, lease_record> leases;
  /// The maximum remaining length of leases from before the bootstrap or
  /// recovery. Zero once a leader has waited that long.
  duration lease_grace_period{};

  /// Ignores a `store_write`.
  void apply(const command& committed);
};

} // namespace swactor::coordination::raft
