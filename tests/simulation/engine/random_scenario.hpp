#pragma once

#include "simulation/engine/simulated_cluster.hpp"

namespace swactor::sim {

/// Runs the cluster, trees, commands and faults that `seed` determines, stops
/// the faults, and waits for recovery. Adds the run's events to `counts`.
/// @throws violation if an invariant is violated.
void run_seed(uint64_t seed, event_count_map& counts,
              std::ostream* trace = nullptr);

} // namespace swactor::sim
