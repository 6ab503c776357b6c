#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/raft/context.hpp"
#include "util/ids.hpp"

namespace swactor::coordination::raft {

/// A connected node, and the state that it last reported.
struct peer {
  member node;
  /// Zero until the peer's first message.
  disk_id disk{};
  cluster_id cluster;
  std::vector<address> bootstrap_voters;
  time_point last_contact;
};

/// The leader of the latest term that a node knows.
struct known_leader {
  std::string name;
  util::incarnation incarnation{};
  term_number term = 0;
  time_point last_contact;
  bool has_stepped_down = false;
};

/// One node's view of its peers, the voters and the leader. No safety property
/// depends on this view: it only routes requests and feeds status reports.
class peer_table {
public:
  explicit peer_table(context& ctx) : ctx_(ctx) {}

  void add_peer(const member& node);

  void remove_peer(const std::string& name);

  /// Updates the sender's entry from `incoming`. Returns null unless the
  /// sender's incarnation is connected.
  const peer* observe_sender(const std::string& from, const envelope& incoming);

  /// Records an announcement from this node's cluster, possibly from this node.
  void observe_announcement(const member& from, const announcement& status);

  /// Clears the leader and the voters, because this node has changed clusters.
  void reset_cluster();

  /// Returns the largest term of any announced leader, in any cluster.
  term_number get_max_term() const {
    return max_term_;
  }

  const std::map<std::string, peer>& get_peers() const {
    return peers_;
  }

  const peer* find_peer(const std::string& name) const;

  const peer* find_peer(const address& peer_address) const;

  const known_leader& get_last_leader() const {
    return leader_;
  }

  /// Returns whether the leader has announced itself within `timeout`, and has
  /// not stepped down.
  bool has_leader_within(duration timeout) const;

  bool has_leader() const {
    return has_leader_within(ctx_.timers.get_max_election_timeout());
  }

  /// Empty until an announcement has listed the voters.
  const voter_list& get_voters() const {
    return voters_;
  }

  /// Returns whether `voter` is connected, and not known to have lost its disk.
  bool is_reachable(const voter_id& voter) const;

  /// Returns whether a majority of the voters has sent a message within the
  /// election timeout.
  bool has_active_majority() const;

  /// @pre The voters are known.
  std::string get_no_leader_reason() const;

private:
  bool is_active(const voter_id& voter) const;
  bool has_replaced_disk(const voter_id& voter) const;

  context& ctx_;
  std::map<std::string, peer> peers_;
  known_leader leader_;
  voter_list voters_;
  log_index voters_index_ = 0;
  term_number max_term_ = 0;
};

} // namespace swactor::coordination::raft
