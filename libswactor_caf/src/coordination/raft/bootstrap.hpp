#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/raft/peer_table.hpp"
#include "coordination/raft/raft_log.hpp"

namespace swactor::coordination::raft {

/// Creates a cluster once every node in `cluster.voters` is connected and
/// empty. The initiator is the node with the lowest address. It waits until
/// each other node has persisted its disk id, so that a crash during the
/// bootstrap loses no vote. The other nodes join on the initiator's first Raft
/// message.
class bootstrap {
public:
  bootstrap(context& ctx, raft_log& log, const peer_table& peers);

  /// Returns `cluster.voters`, sorted and without duplicates.
  const std::vector<address>& get_bootstrap_voters() const {
    return bootstrap_voters_;
  }

  bool is_bootstrap_voter() const;

  void on_request(const peer& from, const bootstrap_request& request);

  /// Sends the messages that are due, and repeats unanswered requests if
  /// `should_retry`.
  /// @returns Whether this call has written a new cluster into the log.
  /// @pre This node is in no cluster.
  bool try_bootstrap(bool should_retry);

  /// Names the nodes that the bootstrap waits for.
  std::string get_no_leader_reason() const;

private:
  /// Returns why the node at `voter_address` is not ready, or an empty string.
  std::string_view get_pending_reason(const address& voter_address) const;

  context& ctx_;
  raft_log& log_;
  const peer_table& peers_;
  std::vector<address> bootstrap_voters_;
  /// On the initiator: the disks that were sent a request, and whether each has
  /// acknowledged it.
  std::map<disk_id, bool> acks_;
  /// On the other nodes: the initiator to acknowledge once the log is durable.
  std::optional<member> initiator_;
  disk_id persisted_disk_{};
};

/// Validates the log of a node that starts with `is_single_node`.
/// @throws error_exception unless this node is the only voter in `log`.
void check_sole_voter(const context& ctx, const raft_log& log);

/// Returns whether at least half of `voters` keep their data if all
/// `bootstrap_voters` lose theirs, and so bootstrap a second cluster.
bool can_bootstrap_second_cluster(const std::vector<address>& bootstrap_voters,
                                  const voter_list& voters);

} // namespace swactor::coordination::raft
