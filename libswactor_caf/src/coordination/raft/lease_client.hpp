#pragma once

#include "coordination/ids.hpp"
#include "coordination/raft/peer_table.hpp"

namespace swactor::coordination::raft {

/// Acquires, renews and releases this node's lease. Runs on every node.
class lease_client {
public:
  lease_client(context& ctx, const peer_table& peers)
    : ctx_(ctx), peers_(peers) {}

  /// Sends the request that acquires, renews or releases the lease. An
  /// unanswered request is repeated if `should_retry`, or if the leader has
  /// changed.
  void send_lease_request_if_due(bool should_retry);

  /// @throws error_exception if another running node has this node's name, and
  ///         this node has never held a lease.
  void on_reply(const lease_reply& reply);

  void release_lease(lease_id id);

  void leave();

  /// While suspended, the client sends only requests that release a lease.
  void set_suspended(bool is_suspended);

  bool is_suspended() const {
    return is_suspended_;
  }

  bool is_leaving() const {
    return is_leaving_;
  }

  /// Returns whether `leave` was called, and the last lease has ended.
  bool has_left() const {
    return phase_ == phase::left;
  }

private:
  enum class phase : uint8_t {
    acquiring,
    holding,
    /// The lease has expired or was refused, and its children may still run.
    lost,
    /// The node is leaving, and waits for the leader to confirm the release.
    releasing,
    left,
  };

  void on_lease_granted(const lease_reply& reply);
  void start_next_attempt();
  void check_expiry();

  context& ctx_;
  const peer_table& peers_;
  phase phase_ = phase::acquiring;
  uint64_t attempt_ = 1;
  lease_id id_{};
  time_point expiry_time_;
  /// In `phase::releasing`, also the time at which that phase began.
  time_point next_request_time_ = time_point::min();
  /// The term of the leader that has an unanswered request, if any.
  term_number pending_request_term_ = 0;
  bool has_sent_request_ = false;
  bool has_held_lease_ = false;
  bool is_name_taken_ = false;
  bool is_leaving_ = false;
  bool is_suspended_ = false;
};

} // namespace swactor::coordination::raft
