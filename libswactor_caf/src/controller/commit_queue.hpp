#pragma once

#include "controller/context.hpp"
#include "controller/node_table.hpp"
#include "util/error.hpp"

#include <deque>

namespace swactor::controller {

/// The commit barrier: a message reaches its channel only after all earlier
/// store changes are committed.
///
/// A store error suspends the barrier for everything except responses. Changes
/// are then coalesced by key, and written when the error ends.
class commit_queue {
public:
  commit_queue(const context& shared, node_table& nodes)
    : context_(shared), nodes_(nodes) {}

  /// Adds a change to the next write.
  void stage_change(coordination::store_change change) {
    staged_changes_.push_back(std::move(change));
  }

  store::change_list& get_staged_changes() noexcept {
    return staged_changes_;
  }

  /// Forces a write even without changes. Its commit proves that this node
  /// still leads.
  void require_quorum_check() noexcept {
    needs_quorum_check_ = true;
  }

  /// Drops the response if the request's session has ended.
  void send_response(const reply_address& requester,
                     protocol::command_result&& result);

  /// Starts a write of the staged changes.
  void flush_changes();

  /// Queues `chunk` behind the latest write. No change may be staged.
  void send_chunk(node_entry& node, session_kind kind, std::string chunk,
                  bool is_response = false);

  /// Passes the sessions' buffered messages to `send_chunk`.
  void flush_messages();

  /// Sends the frames that are due on the channels of the reachable nodes.
  void send_frames();

  /// Returns the time of the next retransmission.
  time_point get_next_deadline() const;

  /// Releases the messages that wait for the oldest outstanding write.
  void on_committed();

  const util::error& get_store_error() const noexcept {
    return store_error_;
  }

  /// An empty `cause` ends the store error.
  void set_store_error(util::error cause);

private:
  struct deferred_message {
    std::string node;
    session_kind kind;
    protocol::session_id session;
    std::string chunk;
    bool is_response = false;
  };

  void release_message(deferred_message& message);

  const context& context_;
  node_table& nodes_;
  store::change_list staged_changes_;
  bool needs_quorum_check_ = false;
  /// For each outstanding write, the messages that wait for its commit.
  std::deque<std::vector<deferred_message>> outstanding_writes_;
  util::error store_error_;
  /// The latest change to each key during a store error.
  std::map<std::string, std::optional<std::string>> blocked_changes_;
};

} // namespace swactor::controller
