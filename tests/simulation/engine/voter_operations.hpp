#pragma once

// Operator procedures on voters and their disks, both correct and erroneous.

#include "simulation/engine/simulated_cluster.hpp"

namespace swactor::sim {

/// Grows a running cluster of one voter to the voters a, b and c, and advances
/// the clock meanwhile. The first voter's config then lists only itself again.
void grow_to_three_voters(simulated_cluster& cluster);

/// Crashes the process of `node`, if it has one.
void stop_node(simulated_node& node);

/// Runs `--recover` on a stopped node, and returns the id of the new cluster.
coordination::raft::cluster_id recover_log(simulated_cluster& cluster,
                                           simulated_node& node);

/// Stops all nodes that have data, and recovers the one with the latest log.
/// Wipes the other disks, except for at most one that is not a majority by
/// itself.
void recover_lost_cluster(simulated_cluster& cluster);

/// Returns a running follower if the cluster has at least three voters and all
/// are reachable; otherwise null.
simulated_node* find_spare_voter(simulated_cluster& cluster);

} // namespace swactor::sim
