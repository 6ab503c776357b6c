#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/raft/peer_table.hpp"
#include "coordination/raft/raft_log.hpp"

namespace swactor::coordination::raft {

/// Decides which cluster a node is in, when its peers are in different ones.
///
/// | this node           | joins a peer's cluster if                          |
/// | in no cluster       | the peer is a seed that votes or has a leader, or  |
/// |                     | a voter that names this node as a voter            |
/// | an unused bootstrap | the peer is a voter that names this node as one    |
/// | a non-voter         | it has had no leader for a lease, and the peer has |
/// |                     | one and is a seed or was recovered from its cluster|
/// | a voter             | it has had no majority for a lease, and the peer   |
/// |                     | votes, has a leader and was recovered from its     |
/// |                     | cluster                                            |
class cluster_membership {
public:
  cluster_membership(context& ctx, const raft_log& log, const peer_table& peers)
    : ctx_(ctx), log_(log), peers_(peers) {}

  /// Returns `nullopt` for malformed `bytes`. Empty `bytes` mean no cluster.
  static std::optional<cluster_identity> parse_identity(std::string_view bytes);

  cluster_identity get_identity() const;

  /// Measures for how long the leader and the majority have been missing.
  void tick();

  /// Records the `identity` of `peer`, and returns whether this node must join
  /// that peer's cluster.
  bool observe_peer(const member& peer, const cluster_identity& identity,
                    bool is_seed);

  /// Returns whether this node must leave its provisional cluster, because all
  /// voters have lost their data and a new bootstrap needs this node.
  bool is_cluster_lost() const;

  /// Must be called after `context::cluster` has changed.
  void reset_timers();

  /// Sets whether this node is the only voter of a cluster that it has
  /// bootstrapped, and that has not yet stored or run anything.
  void set_unused(bool is_unused) {
    is_unused_ = is_unused;
  }

private:
  bool is_voter() const;
  bool is_bootstrap_voter(const address& voter_address) const;
  bool should_join(const cluster_identity& identity, bool is_seed) const;
  bool lists_self_as_voter(const cluster_identity& identity) const;

  context& ctx_;
  const raft_log& log_;
  const peer_table& peers_;
  std::optional<time_point> last_tick_;
  /// The running time since the last contact with a leader, with a majority of
  /// the voters, and with any voter.
  duration time_without_leader_{};
  duration time_without_majority_{};
  duration time_without_voter_{};
  bool is_unused_ = false;
  /// A voter outside `settings.bootstrap_voters` is known, so the cluster may
  /// be running although all bootstrap voters are empty.
  bool has_unlisted_voter_ = false;
  /// The other clusters that were logged last.
  std::deque<cluster_id> reported_clusters_;
};

} // namespace swactor::coordination::raft
