#pragma once

// Reads and merges the replicated state without decoding the store's keys and
// values. A snapshot's state is a struct of four fields, as in util/codec.hpp:
//
//   store               a map from key to value, sorted by key
//   leases              see `replicated_state`
//   lease_grace_period  see `replicated_state`
//   staged              the changes of a write whose last entry comes later

#include "coordination/raft/records.hpp"
#include "coordination/raft/replicated_state.hpp"
#include "coordination/view_reader.hpp"

namespace swactor::coordination::raft {

/// Returns in constant time whether an encoded `command` is a `store_write`.
bool is_store_write(std::string_view command_bytes);

/// Returns whether `command_bytes` is empty or one well-formed `command`.
bool is_valid_command(std::string_view command_bytes);

/// Validates all of a snapshot's `state`, and returns its decoded part.
/// @throws error_exception if `state` is malformed.
replicated_state read_replicated_state(std::string_view state);

/// Returns a view of the store after `prefix`. The merge runs when it is read.
store_snapshot make_store_snapshot(log_prefix prefix);

/// The state after a log prefix. Construction and all members take time in
/// proportion to the store, so the coordination thread must not use this class.
class merged_state {
public:
  /// Keeps views into `prefix`, whose content must outlive this object.
  /// @throws error_exception if the snapshot or an entry is malformed.
  explicit merged_state(const log_prefix& prefix);

  replicated_state& get_decoded_state() {
    return decoded_;
  }

  /// Visits the keys of the store in ascending order.
  void visit_store(const store_snapshot::visitor& visit) const;

  /// Returns the `state` for a snapshot.
  std::string encode_state() const;

private:
  /// The snapshot's encoded map.
  std::string_view base_store_;
  /// The last committed change of each key since the snapshot, sorted by key.
  std::vector<change_view> changes_;
  std::vector<change_view> staged_;
  replicated_state decoded_;
};

} // namespace swactor::coordination::raft
