#pragma once

#include "simulation/engine/simulated_cluster.hpp"

namespace swactor::sim {

/// Injects random faults. It wipes the disk of at most one voter.
class fault_injector {
public:
  /// `will_grow` says that the cluster grows from one voter to three, which
  /// always allows a disk wipe.
  fault_injector(simulated_cluster& cluster, bool will_grow);

  /// Starts `node`, and restarts it whenever its process exits.
  void keep_running(simulated_node& node);

  void randomize_fault_rates();

  void inject_fault();

  /// Ends the fault phase. One node may stay down if a majority remains.
  void stop_faults();

  void back_up_disks();

  /// Applies an operator error to one voter of a converged cluster. Returns
  /// false if the cluster cannot tolerate the loss of a voter.
  bool inject_operator_error();

private:
  bool has_outdated_bootstrap_config() const;

  /// Restores the config of all nodes, and wipes a node that has bootstrapped a
  /// second cluster.
  void correct_configs();

  /// Recovers `voter` though the majority runs, and later wipes it.
  void recover_beside_majority(simulated_node& voter);

  void restore_backup(simulated_node& voter);

  void stall_or_kill_part(node_process& process);

  /// Biased towards the times at which a lease is fenced and expires.
  duration draw_duration();

  void inject_partition(simulated_node& target);

  void inject_process_fault(node_process& process);

  void wipe_disk(simulated_node& node);

  void change_voters(node_process& leader);

  simulated_cluster& cluster_;
  random_source& rng_;
  duration lease_;
  bool may_wipe_;
  size_t min_voter_count_;
  bool tolerates_node_loss_;
  simulated_node* wiped_node_ = nullptr;
  simulated_node* permanently_down_ = nullptr;
  std::vector<std::vector<std::string>> backups_;
};

} // namespace swactor::sim
