#pragma once

#include "coordination/raft/context.hpp"
#include "coordination/raft/replicated_state.hpp"

namespace swactor::coordination::raft {

/// A voter's hard state, snapshot and entries in memory, and which of them are
/// committed and durable. At most one disk write is in progress.
///
/// Invariants: snapshot index <= commit index <= last index. Within one
/// cluster, the term and the commit index never decrease, and no committed
/// entry is overwritten.
class raft_log {
public:
  /// Replays `records`, and sets the node's identity in `ctx` from them.
  /// @throws error_exception if `records` are malformed or of another node.
  raft_log(context& ctx, std::vector<std::string> records);

  // -- queries ----------------------------------------------------------------

  const hard_state& get_hard_state() const {
    return hard_state_;
  }

  term_number get_term() const {
    return hard_state_.term;
  }

  const snapshot& get_snapshot() const {
    return *snapshot_;
  }

  /// Returns the decoded part of the snapshot's state.
  const replicated_state& get_snapshot_state() const {
    return snapshot_state_;
  }

  /// Returns the snapshot and the entries up to `last_index`, without copying
  /// their bytes.
  log_prefix get_prefix(log_index last_index) const;

  log_index get_commit_index() const {
    return commit_index_;
  }

  log_index get_last_index() const {
    return snapshot_->index + entries_.size();
  }

  term_number get_last_term() const {
    return get_term_at(get_last_index());
  }

  /// @pre `index` is after the snapshot's index.
  const log_entry& get_entry(log_index index) const {
    return *entries_.at(index - snapshot_->index - 1);
  }

  /// @pre `index` is not before the snapshot's index.
  term_number get_term_at(log_index index) const {
    return index == snapshot_->index ? snapshot_->term : get_entry(index).term;
  }

  /// Returns the voters as of `index`, or of the snapshot if that is later.
  const voter_list& get_voters_at(log_index index) const;

  /// Returns the latest voters, committed or not.
  const voter_list& get_voters() const {
    return get_voters_at(get_last_index());
  }

  /// Returns the index of the entry or snapshot that holds `get_voters()`.
  log_index get_voters_index() const {
    return voter_change_indexes_.empty() ? snapshot_->index
                                         : voter_change_indexes_.back();
  }

  bool has_uncommitted_voter_change() const {
    return get_voters_index() > commit_index_;
  }

  /// Returns whether the entries exceed `factor` times the threshold.
  bool exceeds_compaction_threshold(size_t factor) const;

  // -- modifiers --------------------------------------------------------------

  void set_hard_state(hard_state state);

  /// Stores `entry` at `index`, and truncates the entries from `index` on.
  void put_entry(log_index index, log_entry entry);

  void commit_to(log_index index);

  /// Merges the entries up to `index` into a new snapshot on the background
  /// thread. Does nothing while an earlier merge is in progress.
  /// @pre The entries up to `index` are committed and durable.
  void start_compaction(log_index index);

  /// Replaces all entries with a snapshot from the leader.
  /// @param match_index The entries up to this index are part of `base`.
  void install_snapshot(snapshot base, replicated_state decoded,
                        log_index match_index);

  /// Starts the log of a new cluster, in the term of `base`.
  void start_cluster(snapshot base, replicated_state decoded);

  /// Empties the log. The next write keeps the previous file as a backup.
  void leave_cluster();

  // -- persistence ------------------------------------------------------------

  /// Makes the next write replace the file, including its identity record.
  void request_rewrite() {
    needs_rewrite_ = true;
  }

  /// Starts a write, if one is needed and none is in progress.
  void flush();

  void on_persisted();

  bool is_hard_state_durable() const {
    return durable_.state == hard_state_;
  }

  /// Returns the index up to which the disk matches the entries in memory.
  log_index get_durable_index() const {
    return durable_.last_index;
  }

  bool is_durable() const {
    return !is_writing_ && !is_dirty();
  }

private:
  struct disk_position {
    hard_state state;
    log_index last_index = 0;
  };

  void reset_to_snapshot(snapshot base, replicated_state decoded,
                         log_index match_index);
  void replace_snapshot(snapshot base, replicated_state decoded,
                        size_t dropped_count);
  disk_write make_append();
  void mark_dirty_after(log_index index);
  bool is_dirty() const;

  context& ctx_;
  hard_state hard_state_;
  snapshot_ptr snapshot_;
  replicated_state snapshot_state_;
  std::deque<entry_ptr> entries_;
  log_index commit_index_ = 0;
  /// The indexes of the entries that change the voters, ascending.
  std::vector<log_index> voter_change_indexes_;
  /// The content of the disk now, and after the write in progress.
  disk_position durable_;
  disk_position submitted_;
  bool is_writing_ = false;
  bool needs_rewrite_ = false;
  bool needs_backup_ = false;
  bool is_merging_ = false;
  /// The file still has the entries that the last merge has replaced.
  bool needs_file_compaction_ = false;
  /// The entries that were appended since the last merge began.
  size_t appended_bytes_ = 0;
  size_t appended_count_ = 0;
};

} // namespace swactor::coordination::raft
