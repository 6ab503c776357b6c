#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"

namespace swactor::coordination {

/// A copy of a `leader_snapshot`, with the store read into a map.
struct election_record {
  election_record() = default;

  explicit election_record(const leader_snapshot& snapshot)
    : epoch(snapshot.epoch),
      leases(snapshot.leases),
      min_token(snapshot.min_token) {
    snapshot.store.for_each(
      [this](std::string_view key, std::string_view value) {
        store.emplace(key, value);
      });
  }

  coordination::epoch epoch{};
  std::map<std::string, std::string> store;
  std::vector<lease> leases;
  fencing_token min_token{};
};

} // namespace swactor::coordination
