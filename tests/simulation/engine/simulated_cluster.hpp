#pragma once

#include "simulation/engine/cluster_checker.hpp"
#include "simulation/engine/name_checker.hpp"
#include "simulation/engine/node_process.hpp"
#include "simulation/engine/random_source.hpp"
#include "simulation/engine/tree_checker.hpp"

#include <bitset>
#include <deque>
#include <format>
#include <map>
#include <ostream>

namespace swactor::sim {

/// Thrown when a checker detects a violated invariant.
struct violation : std::runtime_error {
  template <class... Args>
  explicit violation(std::string_view checker,
                     std::format_string<Args...> format, Args&&... args)
    : runtime_error(std::format(
        "{}: {}", checker, std::format(format, std::forward<Args>(args)...))) {}
};

/// The number of occurrences of each rare event, by description.
using event_count_map = std::map<std::string, uint64_t, std::less<>>;

/// The persistent state of a node, which outlives the node's processes.
struct simulated_node {
  size_t index = 0;
  std::string name;
  swactor::address address;
  swactor::capabilities capabilities;
  std::vector<std::string> disk{};
  /// `cluster.voters` in this node's config, if it differs from
  /// `simulated_cluster::settings`.
  std::vector<swactor::address> configured_voters{};
  /// The error of the clock rate, in parts per million. Positive is fast.
  int64_t clock_drift_ppm = 0;
  /// The indexes of the nodes to which this node's packets are dropped.
  std::bitset<max_node_count> blocked_destinations{};
  /// Whether `drain` or `undrain` was ever requested, and whether a `drain` was
  /// acknowledged.
  bool is_drain_requested = false;
  bool is_undrain_requested = false;
  bool is_drain_acknowledged = false;
  /// Null while the node is down.
  node_process* process = nullptr;
};

/// Maximum delays and fault probabilities of the network, the disks and the
/// children.
struct fault_rates {
  duration latency = 1ms;
  duration disk_delay = 4ms;
  unsigned loss_percent = 0;
  unsigned delay_percent = 0;
  unsigned duplication_percent = 0;
  unsigned start_failure_percent = 0;
  /// Starts, stops and writes that take up to half a lease.
  unsigned slow_percent = 0;
  /// Instances that become stuck: they outlast a kill by up to a lease.
  unsigned stuck_percent = 0;
};

/// The nodes a, b, c and so on, and the checkers that observe them. The first
/// `voter_count` nodes bootstrap the cluster.
class simulated_cluster : public event_queue {
public:
  simulated_cluster(uint64_t seed, size_t voter_count, size_t non_voter_count,
                    std::ostream* trace = nullptr);

  /// Adds a tree to every node's config. Call it before any node starts.
  void declare_tree(const supervisor_spec& root);

  void start_node(simulated_node& node);

  /// Sends a command from a running node, and registers it with the checkers.
  void submit_command(simulated_node& sender, protocol::leader_command request,
                      worker::registry_replica::callback on_result = {});

  /// Silently drops all packets between two nodes.
  void partition_pair(simulated_node& first, simulated_node& second);

  void isolate_node(simulated_node& isolated);

  /// Removes all partitions.
  void heal_partitions();

  /// Tells whether the leader lists `node` as draining.
  bool is_draining(const simulated_node& node);

  /// Returns the process with the highest epoch among those that act as leader,
  /// or null.
  node_process* find_leader();

  /// Advances the clock until two consecutive convergence checks pass.
  /// @throws violation if that takes longer than `timeout`.
  void wait_for_convergence(duration timeout);

  template <class... Args>
  void trace(std::string_view source, std::format_string<Args...> format,
             Args&&... args) {
    if (trace_ != nullptr)
      write_line(source, std::format(format, std::forward<Args>(args)...));
  }

  uint64_t get_wall_time_us() const {
    return 1'000'000'000'000 + now().time_since_epoch() / 1us;
  }

  bool is_traced() const noexcept {
    return trace_ != nullptr;
  }

  /// Counts and traces a rare event.
  void record_event(std::string_view source, std::string_view description);

  random_source rng;
  sim::fault_rates fault_rates;
  /// The base of each process's settings.
  coordination::raft::raft_settings settings;
  const coordination::timing& timers = settings.timers;
  std::vector<protocol::tree_definition> tree_definitions;
  std::optional<uint32_t> max_starts;
  std::deque<simulated_node> nodes;
  /// Terminated processes are kept, because scheduled actions point to them.
  std::deque<node_process> processes;
  tree_checker tree_invariants{*this};
  name_checker name_invariants{*this};
  cluster_checker cluster_invariants{*this};
  event_count_map event_counts;

private:
  std::optional<violation> find_violation();
  void write_line(std::string_view source, std::string_view text);

  std::ostream* trace_;
};

/// Returns the built-in restart strategies.
const strategies& get_builtin_strategies();

} // namespace swactor::sim
