#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "coordination/raft/raft_node.hpp"
#include "coordination/raft/replicated_state.hpp"
#include "util/ids.hpp"

namespace swactor::coordination::raft {

/// Starts, renews and ends leases on the leader, for one term. The start and
/// the end of a lease are log entries. A renewal writes nothing: it needs only
/// a quorum check.
class lease_grantor {
public:
  /// Treats every lease in `state` as renewed now.
  lease_grantor(context& ctx, raft_node& raft, const raft_log& log,
                const replicated_state& state);

  /// Proposes the end of each expired lease.
  void tick();

  void on_request(const member& from, const lease_request& request);

  /// Called after the start or end of the lease of node `name` was applied.
  void on_lease_changed(const std::string& name);

  /// Sends the grants whose quorum check has succeeded.
  void send_confirmed_grants();

private:
  struct pending_lease_request {
    member from;
    lease_request request;
  };

  /// The leader's volatile state for one node name.
  struct lease_slot {
    /// The arrival time of the last renewal, and its time on the holder's
    /// clock.
    time_point renewal_time;
    duration renewal_send_time = duration::min();
    /// The start or end of a lease is in the log, and not yet applied.
    bool has_pending_change = false;
    /// The request to handle again after that change.
    std::optional<pending_lease_request> deferred_request;
    /// The sender of the last request, and its lowest valid attempt.
    util::incarnation last_requester{};
    uint64_t min_attempt = 0;
    /// The incarnation that waits for the lease of another incarnation to end.
    util::incarnation contender{};
    time_point contention_start;
  };

  struct pending_grant {
    uint64_t quorum_sequence = 0;
    pending_lease_request pending;
    lease_id id{};
  };

  /// Each handles a request: if the sender's incarnation holds no lease, if it
  /// holds the lease, and if another incarnation holds it.
  void handle_non_holder(lease_slot& slot,
                         const pending_lease_request& pending);
  void handle_holder(lease_slot& slot, const lease_record& active,
                     const pending_lease_request& pending);
  void handle_contender(lease_slot& slot, const lease_record& active,
                        const pending_lease_request& pending);

  void start_lease(lease_slot& slot, const pending_lease_request& pending);
  void renew_lease(lease_slot& slot, lease_id id,
                   const pending_lease_request& pending);
  void end_lease(lease_slot& slot, const lease_record& active);
  void propose_change(lease_slot& slot, const command& change);
  bool is_expired(const lease_slot& slot, const lease_record& active) const;
  void send_reply(const pending_lease_request& pending, lease_status status,
                  lease_id id = {});
  const lease_record* find_lease(const std::string& name) const;

  context& ctx_;
  raft_node& raft_;
  const raft_log& log_;
  const replicated_state& state_;
  std::map<std::string, lease_slot> slots_;
  /// Ordered by `quorum_sequence`. A leader without a quorum steps down within
  /// an election timeout, which bounds the queue.
  std::deque<pending_grant> pending_grants_;
};

} // namespace swactor::coordination::raft
