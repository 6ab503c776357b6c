#include "simulation/engine/voter_operations.hpp"
#include "util/error.hpp"

namespace swactor::sim {

namespace {

template <class Condition>
void wait_until(simulated_cluster& cluster, std::string_view description,
                Condition is_reached) {
  for (auto deadline = cluster.now() + cluster.timers.lease * 4;
       !is_reached();) {
    if (cluster.now() > deadline)
      throw violation{"progress", "timed out waiting until {}", description};
    cluster.run_for(cluster.timers.get_tick_interval());
  }
}

} // namespace

void grow_to_three_voters(simulated_cluster& cluster) {
  auto& first_voter = cluster.nodes.front();
  cluster.record_event(first_voter.name, "grown from one voter");
  wait_until(cluster, "a cluster exists",
             [&] { return !first_voter.disk.empty(); });
  cluster.settings.bootstrap_voters = {
    first_voter.address, cluster.nodes[1].address, cluster.nodes[2].address};
  auto restart = std::exchange(first_voter.process->on_exit, {});
  first_voter.process->crash();
  cluster.start_node(first_voter);
  first_voter.process->on_exit = std::move(restart);
  for (const auto* name : {"b", "c"}) {
    auto is_added = std::make_shared<bool>();
    wait_until(cluster, "a voter is added", [&] {
      if (auto* process = first_voter.process; !*is_added)
        process->post([process, name, is_added] {
          process->coordinator.add_voter(
            name, [is_added](const util::error& error) { *is_added |= !error; },
            process->now());
        });
      return *is_added;
    });
  }
  first_voter.configured_voters = {first_voter.address};
}

void stop_node(simulated_node& node) {
  if (node.process != nullptr)
    node.process->crash();
}

coordination::raft::cluster_id recover_log(simulated_cluster& cluster,
                                           simulated_node& node) {
  auto change = coordination::raft::force_new_cluster(
    read_disk(cluster, node), {node.address, cluster.timers.lease,
                               cluster.get_wall_time_us(), cluster.rng.next()});
  if (change)
    node.disk = change->encode_records();
  return get_owner(read_disk(cluster, node)).cluster;
}

void recover_lost_cluster(simulated_cluster& cluster) {
  simulated_node* survivor = nullptr;
  std::pair<coordination::raft::term_number, coordination::raft::log_index>
    latest_position;
  for (auto& node : cluster.nodes) {
    if (node.disk.empty())
      continue;
    stop_node(node);
    auto log = read_disk(cluster, node);
    if (get_owner(log).cluster == cluster.cluster_invariants.get_main_cluster()
        && get_last_position(log) > latest_position) {
      latest_position = get_last_position(log);
      survivor = &node;
    }
  }
  if (survivor == nullptr)
    throw violation{"durability", "no disk has the cluster's log"};
  cluster.record_event(survivor->name, "recovered");
  cluster.cluster_invariants.set_main_cluster(recover_log(cluster, *survivor));
  auto may_keep_log = true;
  for (auto& node : cluster.nodes) {
    node.configured_voters = {survivor->address};
    if (&node == survivor || node.disk.empty())
      continue;
    if (get_voters(read_disk(cluster, node)).size() < 2
        || !std::exchange(may_keep_log, false))
      node.disk.clear();
  }
}

simulated_node* find_spare_voter(simulated_cluster& cluster) {
  const auto* leader = cluster.find_leader();
  auto voters = leader->coordinator.get_view().voters;
  // `reachable` stays true for some time after the peer has exited or paused.
  auto is_voting = [&cluster](const voter_status& voter) {
    const auto* process =
      cluster.nodes[node_process::get_node_index(voter.name)].process;
    return voter.reachable && process != nullptr && process->is_running()
           && !process->is_stalled();
  };
  if (voters.size() < 3 || !std::ranges::all_of(voters, is_voting))
    return nullptr;
  const auto& spare = voters[voters[0].name == leader->get_name() ? 1 : 0];
  return &cluster.nodes[node_process::get_node_index(spare.name)];
}

} // namespace swactor::sim
