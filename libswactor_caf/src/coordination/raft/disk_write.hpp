#pragma once

#include "coordination/raft/records.hpp"

#include <functional>

namespace swactor::coordination::raft {

/// Appends records to a voter's log, or atomically replaces the whole log. The
/// snapshot and the entries are encoded by the thread that writes them.
struct disk_write {
  /// Receives one record, which is `head` followed by `body`.
  using visitor =
    std::function<void(std::string_view head, std::string_view body)>;

  bool replaces_log = false;
  /// Encoded records that precede `base` and `entries`.
  std::vector<std::string> leading_records{};
  snapshot_ptr base{};
  /// The index of the first of `entries`.
  log_index first_index = 0;
  std::vector<entry_ptr> entries{};
  /// The replacement is equivalent to all earlier writes. It may be reported as
  /// durable at once, and be written concurrently with later appends or not at
  /// all.
  bool is_compaction = false;
  /// The replaced log is kept under another file name.
  bool keeps_backup = false;

  size_t get_record_count() const;

  /// Visits the records in order, without copying the snapshot's state.
  void visit_records(const visitor& visit) const;

  std::vector<std::string> encode_records() const;
};

/// Returns a write that replaces the log with the given content.
disk_write make_log_replacement(const identity_record& owner,
                                const std::vector<cluster_id>& origins,
                                hard_state state, log_prefix content);

} // namespace swactor::coordination::raft
