#pragma once

#include "simulation/engine/simulated_cluster.hpp"

namespace swactor::sim {

/// Generates random trees, commands, claims and child exits.
class workload {
public:
  /// Declares the trees.
  explicit workload(simulated_cluster& cluster);

  void run_random_operation();

private:
  child_spec make_child(const supervisor_options& parent, int max_depth);
  supervisor_spec make_supervisor(int max_depth);
  void send_tree_command(simulated_node& sender);
  void send_operator_command(simulated_node& sender);
  void exit_random_instance(node_process& process);
  /// Fails an instance that has a `max_restarts`. Returns whether there was
  /// one.
  bool fail_limited_instance(node_process& process);

  simulated_cluster& cluster_;
  random_source& rng_;
  std::vector<std::string> children_;
  std::vector<std::string> supervisors_;
  std::vector<std::string> pools_;
  /// False in some runs, so that no command can justify a restart to the
  /// checker.
  bool are_child_commands_enabled_;
  bool has_applied_ = false;
  uint64_t last_actor_id_ = 0;
};

} // namespace swactor::sim
