#include "simulation/engine/fault_injector.hpp"

#include "simulation/engine/voter_operations.hpp"
#include "util/error.hpp"

namespace swactor::sim {

namespace {

enum class partition_kind : uint8_t {
  isolate,
  drop_inbound,
  drop_outbound,
  partial,
  split,
};

} // namespace

fault_injector::fault_injector(simulated_cluster& cluster, bool will_grow)
  : cluster_(cluster),
    rng_(cluster.rng),
    lease_(cluster.timers.lease),
    may_wipe_(will_grow
              || (cluster.settings.bootstrap_voters.size() >= 3
                  && rng_.next_chance(20))),
    min_voter_count_(may_wipe_ ? 3 : 1),
    tolerates_node_loss_(cluster.settings.bootstrap_voters.size() >= 3
                         && !may_wipe_) {}

void fault_injector::keep_running(simulated_node& node) {
  if (node.process != nullptr || &node == permanently_down_)
    return;
  cluster_.start_node(node);
  node.process->on_exit = [this, &node] {
    cluster_.schedule_after(draw_duration(),
                            [this, &node] { keep_running(node); });
  };
}

void fault_injector::randomize_fault_rates() {
  auto draw_rate = [this](unsigned limit) {
    return rng_.next_chance(35) ? static_cast<unsigned>(rng_.next_below(limit))
                                : 0;
  };
  cluster_.fault_rates = {.latency = rng_.pick_value({1ms, 1ms, 10ms, 60ms}),
                          .disk_delay = rng_.pick_value({1ms, 10ms, 80ms}),
                          .loss_percent = draw_rate(25),
                          .delay_percent = draw_rate(20),
                          .duplication_percent = draw_rate(15),
                          .start_failure_percent = draw_rate(25),
                          .slow_percent = draw_rate(60),
                          .stuck_percent = draw_rate(15)};
}

void fault_injector::inject_fault() {
  auto* leader = cluster_.find_leader();
  auto& target = leader != nullptr && rng_.next_chance(45)
                   ? leader->node
                   : rng_.pick_element(cluster_.nodes);
  auto choice = rng_.next_below(24);
  if (choice < 7)
    inject_partition(target);
  else if (choice < 9)
    randomize_fault_rates();
  else if (choice < 11 && leader != nullptr)
    change_voters(*leader);
  else if (choice < 15 && may_wipe_ && has_outdated_bootstrap_config())
    wipe_disk(cluster_.nodes.front());
  else if (target.process != nullptr)
    inject_process_fault(*target.process);
}

void fault_injector::stop_faults() {
  cluster_.heal_partitions();
  cluster_.fault_rates = {};
  correct_configs();
  if (cluster_.nodes.size() > 1 && cluster_.event_counts.contains("elected")
      && rng_.next_chance(6)) {
    tolerates_node_loss_ = false;
    recover_lost_cluster(cluster_);
  }
  if (tolerates_node_loss_ && cluster_.event_counts.contains("elected")) {
    auto down_node =
      std::ranges::find(cluster_.nodes, nullptr, &simulated_node::process);
    if (down_node != cluster_.nodes.end()) {
      permanently_down_ = &*down_node;
      cluster_.record_event(down_node->name, "permanently down");
    }
  }
  for (auto& node : cluster_.nodes)
    keep_running(node);
}

void fault_injector::back_up_disks() {
  for (const auto& node : cluster_.nodes)
    backups_.push_back(node.disk);
}

bool fault_injector::inject_operator_error() {
  auto* voter = find_spare_voter(cluster_);
  if (voter == nullptr)
    return false;
  if (rng_.next_chance(50))
    recover_beside_majority(*voter);
  else
    restore_backup(*voter);
  return true;
}

bool fault_injector::has_outdated_bootstrap_config() const {
  return !cluster_.nodes.front().configured_voters.empty();
}

void fault_injector::correct_configs() {
  for (auto& node : cluster_.nodes) {
    if (std::exchange(node.configured_voters, {}).empty()
        || &node != wiped_node_)
      continue;
    stop_node(node);
    if (get_owner(read_disk(cluster_, node)).cluster
        != cluster_.cluster_invariants.get_main_cluster())
      node.disk.clear();
  }
}

void fault_injector::recover_beside_majority(simulated_node& voter) {
  cluster_.record_event(voter.name, "recovered beside a majority");
  stop_node(voter);
  recover_log(cluster_, voter);
  keep_running(voter);
  cluster_.run_for(lease_ * 3 / 2);
  stop_node(voter);
  voter.disk.clear();
  keep_running(voter);
}

void fault_injector::restore_backup(simulated_node& voter) {
  auto& backup = backups_.at(voter.index);
  auto owner = get_owner(read_disk(cluster_, voter));
  auto backup_owner = get_owner(coordination::raft::read_stored_log(
    backup, cluster_.settings.cluster_name, voter.name));
  if (backup_owner.disk != owner.disk || backup_owner.cluster != owner.cluster)
    return;
  cluster_.record_event(voter.name, "log restored from a backup");
  stop_node(voter);
  voter.disk = backup;
  cluster_.cluster_invariants.expect_catch_up(voter);
  keep_running(voter);
}

void fault_injector::stall_or_kill_part(node_process& process) {
  auto part_id = worker::all_node_components[rng_.next_below(
    worker::all_node_components.size())];
  if (is_actor(part_id) && rng_.next_chance(25)) {
    cluster_.record_event(process.get_name(), "actor ended");
    process.kill_part(part_id);
    return;
  }
  cluster_.record_event(process.get_name(), "part stalled");
  // The process's own mailbox models the coordination thread.
  auto& stalled = rng_.next_chance(20) ? static_cast<simulated_actor&>(process)
                                       : process.get_part(part_id);
  stalled.stall_until(cluster_.now() + draw_duration());
}

duration fault_injector::draw_duration() {
  return rng_.next_chance(30)
           ? lease_ * 2 / 3 + rng_.next_duration(lease_ * 2 / 3)
           : rng_.next_duration(rng_.pick_value({lease_ / 3, lease_ * 2}));
}

void fault_injector::inject_partition(simulated_node& target) {
  using enum partition_kind;
  auto kind = static_cast<partition_kind>(rng_.next_below(5));
  cluster_.record_event(target.name,
                        std::array{"isolated", "inbound packets dropped",
                                   "outbound packets dropped", "some links cut",
                                   "split"}[std::to_underlying(kind)]);
  std::bitset<max_node_count> side{kind == split ? rng_.next() : 0};
  side.set(target.index);
  std::vector<std::pair<simulated_node*, size_t>> blocked_paths;
  for (auto& inside : cluster_.nodes) {
    for (auto& outside : cluster_.nodes) {
      if (!side[inside.index] || side[outside.index]
          || (kind == partial && rng_.next_chance(50)))
        continue;
      if (kind != drop_inbound)
        blocked_paths.emplace_back(&inside, outside.index);
      if (kind != drop_outbound)
        blocked_paths.emplace_back(&outside, inside.index);
    }
  }
  for (auto [source, destination_index] : blocked_paths)
    source->blocked_destinations.set(destination_index);
  cluster_.schedule_after(draw_duration(), [this, blocked_paths, &target] {
    cluster_.trace(target.name, "is reconnected");
    for (auto [source, destination_index] : blocked_paths)
      source->blocked_destinations.reset(destination_index);
  });
}

void fault_injector::inject_process_fault(node_process& process) {
  auto choice = rng_.next_below(18);
  if (choice >= 14) {
    stall_or_kill_part(process);
  } else if (choice < 4) {
    cluster_.record_event(process.get_name(), "crashed");
    process.crash();
    wipe_disk(process.node);
  } else if (choice < 8) {
    cluster_.record_event(process.get_name(), "paused");
    process.pause(draw_duration());
    // The first message after the pause is a read, which a deposed leader
    // must not serve from its stale state.
    cluster_.schedule_at(process.pause_end - 1ms, [this, &process] {
      if (process.is_alive())
        cluster_.submit_command(process.node, protocol::sync_request{});
    });
  } else if (choice < 11) {
    cluster_.record_event(process.get_name(), "shutdown requested");
    process.leave();
  } else if (choice < 13) {
    cluster_.record_event(process.get_name(), "link reset");
    auto peer = rng_.pick_element(cluster_.nodes).index;
    process.post([&process, peer] { process.links.close_link(peer); });
  } else {
    cluster_.record_event("*", "all nodes crashed");
    for (auto& other : cluster_.nodes)
      if (other.process != nullptr)
        other.process->crash();
  }
}

void fault_injector::wipe_disk(simulated_node& node) {
  if (!cluster_.event_counts.contains("elected")
      || !std::exchange(may_wipe_, false))
    return;
  cluster_.record_event(node.name, "disk wiped");
  stop_node(node);
  node.disk.clear();
  wiped_node_ = &node;
  // With this config, the node bootstraps a second cluster of the same name.
  if (!node.configured_voters.empty() || rng_.next_chance(40)) {
    cluster_.record_event(node.name, "wiped node lists only itself");
    node.configured_voters = {node.address};
    if (rng_.next_chance(30))
      cluster_.isolate_node(node);
  }
}

void fault_injector::change_voters(node_process& leader) {
  tolerates_node_loss_ = false;
  auto name = wiped_node_ != nullptr ? wiped_node_->name
                                     : rng_.pick_element(cluster_.nodes).name;
  leader.post([this, &leader, name] {
    auto on_result = [this](const util::error& failure) {
      cluster_.record_event("*",
                            failure ? "voters not changed" : "voters changed");
    };
    auto voters = leader.coordinator.get_view().voters;
    if (wiped_node_ != nullptr
        || !std::ranges::contains(voters, name, &voter_status::name))
      leader.coordinator.add_voter(name, on_result, leader.now());
    else if (voters.size() > min_voter_count_)
      leader.coordinator.remove_voter(name, on_result, leader.now());
  });
}

} // namespace swactor::sim
