#pragma once

#include "coordination/raft/raft_log.hpp"

namespace swactor::coordination::raft {

/// The follower's side of log replication (section 3.5) and of snapshot
/// transfer. `leader` is always the leader of the log's current term.
class log_receiver {
public:
  log_receiver(context& ctx, raft_log& log) : ctx_(ctx), log_(log) {}

  /// Runs the consistency check, appends the entries and replies.
  void append_entries(const voter_id& leader, append_request& request);

  /// Buffers one chunk and replies. The last chunk starts the installation.
  void append_snapshot_chunk(const voter_id& leader, snapshot_request& request);

  /// Sends an unsolicited reply, after a write has become durable.
  void report_match_index(const voter_id& leader) {
    send_reply(leader, 0, 0);
  }

  /// Drops the state that refers to the previous leader's log.
  void on_term_changed();

  /// Frees a partially received snapshot on the background thread.
  void discard_incoming_snapshot();

private:
  struct incoming_snapshot {
    /// The snapshot without its `state`.
    snapshot header;
    std::vector<std::string> chunks{};
    uint64_t byte_count = 0;
    bool is_complete = false;
  };

  /// Joins and validates the chunks on the background thread, and then installs
  /// the snapshot.
  void start_snapshot_installation();

  bool has_entry(log_index index, term_number term) const;
  void send_reply(const voter_id& leader, uint64_t sequence,
                  log_index next_index);

  context& ctx_;
  raft_log& log_;
  /// The log in memory equals the leader's up to this index. Each request first
  /// raises it to the commit index, so no committed entry is overwritten.
  log_index match_index_ = 0;
  std::shared_ptr<incoming_snapshot> incoming_;
};

} // namespace swactor::coordination::raft
