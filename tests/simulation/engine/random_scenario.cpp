#include "simulation/engine/random_scenario.hpp"

#include "simulation/engine/fault_injector.hpp"
#include "simulation/engine/voter_operations.hpp"
#include "simulation/engine/workload.hpp"

namespace swactor::sim {

namespace {

/// The duration of the fault phase and the recovery timeout, in leases.
constexpr int fault_phase_leases = 6;
constexpr int recovery_leases = 6;

} // namespace

void run_seed(uint64_t seed, event_count_map& counts, std::ostream* trace) {
  auto [voter_count, non_voter_count] =
    random_source{~seed}.pick_value<std::pair<size_t, size_t>>({{3, 0},
                                                                {3, 0},
                                                                {3, 0},
                                                                {3, 0},
                                                                {3, 1},
                                                                {3, 1},
                                                                {3, 2},
                                                                {5, 0},
                                                                {1, 2},
                                                                {1, 3},
                                                                {1, 0}});
  simulated_cluster cluster{seed, voter_count, non_voter_count, trace};
  auto& rng = cluster.rng;
  auto lease = cluster.timers.lease;
  cluster.settings.is_single_node = voter_count + non_voter_count == 1;
  cluster.settings.compaction_bytes = rng.pick_value({200, 2000, 1 << 20});
  cluster.settings.message_bytes = rng.pick_value({150, 1 << 18, 1 << 18});
  workload operations{cluster};
  auto will_grow =
    voter_count == 1 && non_voter_count >= 2 && rng.next_chance(50);
  fault_injector injector{cluster, will_grow};
  for (auto& node : cluster.nodes)
    node.clock_drift_ppm = rng.pick_value({-4975, 0, 4975});
  for (auto& node : cluster.nodes)
    injector.keep_running(node);
  if (will_grow)
    grow_to_three_voters(cluster);
  // In the other runs, faults hit the bootstrap.
  if (!cluster.settings.is_single_node && rng.next_chance(90))
    cluster.run_for(lease * 5 / 4);
  injector.back_up_disks();
  injector.randomize_fault_rates();
  auto fault_gap = rng.pick_value({lease / 2, lease, lease * 2});
  for (auto offset = rng.next_duration(fault_gap);
       offset < lease * fault_phase_leases;
       offset += rng.next_duration(fault_gap * 2)) {
    cluster.schedule_after(offset, [&injector] { injector.inject_fault(); });
    // Faults are most likely to expose a bug while an operation is in progress.
    for (int i = 0; i < 2; ++i)
      cluster.schedule_after(
        offset - rng.next_duration(rng.pick_value({5ms, 100ms})),
        [&operations] { operations.run_random_operation(); });
  }
  for (auto remaining_count = 5 + rng.next_below(20); remaining_count > 0;
       --remaining_count)
    cluster.schedule_after(
      rng.next_duration(lease * fault_phase_leases),
      [&operations] { operations.run_random_operation(); });
  cluster.run_for(lease * fault_phase_leases);
  injector.stop_faults();
  cluster.wait_for_convergence(lease * recovery_leases);
  if (rng.next_chance(20) && injector.inject_operator_error())
    cluster.wait_for_convergence(lease * recovery_leases);
  for (const auto& [description, count] : cluster.event_counts)
    counts[description] += count;
}

} // namespace swactor::sim
