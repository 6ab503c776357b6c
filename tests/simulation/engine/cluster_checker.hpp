#pragma once

#include "coordination/raft/stored_log.hpp"

namespace swactor::sim {

class node_process;
class simulated_cluster;
struct simulated_node;
struct violation;

/// Decodes the log on the disk of `node`.
coordination::raft::stored_log read_disk(const simulated_cluster& cluster,
                                         const simulated_node& node);

/// Returns the log's identity record, which names no cluster if the log is
/// empty.
coordination::raft::identity_record
get_owner(const coordination::raft::stored_log& log);

/// Returns the latest voter configuration in `log`.
coordination::raft::voter_list
get_voters(const coordination::raft::stored_log& log);

/// Returns the term and the index of the last entry of a log.
std::pair<coordination::raft::term_number, coordination::raft::log_index>
get_last_position(const coordination::raft::stored_log& log);

/// Tracks the main cluster, which runs the trees, and checks that no other
/// cluster absorbs its voters. A second cluster runs the coordination protocol
/// but no trees, because no protocol could keep those exclusive with the main
/// cluster's.
class cluster_checker {
public:
  explicit cluster_checker(simulated_cluster& cluster) : cluster_(cluster) {}

  /// Tells whether a newly elected `leader` is to run the trees. The first
  /// leader decides which cluster that is.
  bool accept_leader(const node_process& leader);

  /// Makes a recovered cluster the one that runs the trees.
  void set_main_cluster(coordination::raft::cluster_id id) {
    main_cluster_ = id;
  }

  coordination::raft::cluster_id get_main_cluster() const {
    return main_cluster_;
  }

  /// Called before `process` discards the log on its disk.
  /// @throws violation if the node votes in the main cluster.
  void check_discarded_log(const node_process& process) const;

  /// Requires the log of `node` to catch up with the leader's current log.
  void expect_catch_up(const simulated_node& node);

  /// Returns a condition that must hold after recovery and does not hold yet.
  std::optional<violation> find_violation() const;

private:
  simulated_cluster& cluster_;
  coordination::raft::cluster_id main_cluster_;
  const simulated_node* lagging_node_ = nullptr;
  coordination::raft::log_index expected_index_ = 0;
};

} // namespace swactor::sim
