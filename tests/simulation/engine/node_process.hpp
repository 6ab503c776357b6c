#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "coordination/raft/raft_coordinator.hpp"
#include "simulation/engine/host_actor.hpp"
#include "simulation/engine/leader_actor.hpp"
#include "simulation/engine/link_table.hpp"
#include "simulation/engine/registry_actor.hpp"
#include "util/error.hpp"
#include "worker/node_lifecycle.hpp"

namespace swactor::sim {

struct simulated_node;

/// The first base of `node_process`, so that its members can use these fields
/// during construction.
struct process_identity {
  simulated_cluster& cluster;
  simulated_node& node;
  coordination::member self;
};

/// The library's lifecycle, extended to check the lease notifications.
class checked_lifecycle : public worker::node_lifecycle {
public:
  checked_lifecycle(node_process& owner, worker::node_effects& effects);

  void on_lease_granted(coordination::lease_id id, time_point end) override;
  void on_lease_refused(coordination::lease_id id) override;
  void on_lease_ended(coordination::lease_id id) override;

  /// The most recently granted lease.
  coordination::lease_id granted_id{};
  time_point granted_until{};

private:
  node_process& process_;
};

/// One incarnation of a node. Its `simulated_actor` base models the
/// coordination thread, which owns the coordinator, the lifecycle and the
/// links.
class node_process : public process_identity,
                     public simulated_actor,
                     worker::node_effects,
                     coordination::raft::raft_io {
public:
  node_process(simulated_cluster& cluster, simulated_node& node);

  void start();

  /// Terminates immediately. A prefix of the unsynced write may reach the disk.
  void crash();

  void pause(duration pause_duration);

  simulated_actor& get_part(worker::node_component part_id);

  /// Terminates one actor, as an unhandled exception would.
  void kill_part(worker::node_component part_id);

  /// Shuts down gracefully: drains the children, releases the lease and exits.
  void leave();

  static size_t get_node_index(const std::string& name) {
    return static_cast<size_t>(name.front() - 'a');
  }

  const std::string& get_name() const noexcept {
    return self.name;
  }

  /// Reads the node's local clock.
  time_point now() const;

  /// Returns the earliest global time at which the local clock shows `local`.
  time_point to_global_time(time_point local) const;

  bool is_alive() const;

  /// Tells whether the process is alive and not paused.
  bool is_running() const;

  bool is_leaving() const noexcept {
    return lifecycle.is_leaving();
  }

  /// Returns the lease that has neither expired nor been released, if any.
  coordination::lease_id get_valid_lease() const;

  /// Like `get_valid_lease`, but returns none once fencing has begun.
  coordination::lease_id get_unfenced_lease() const;

  time_point pause_end{};
  /// Called when the process terminates, for any reason.
  event_queue::action on_exit;
  worker::lease_guard guard;
  checked_lifecycle lifecycle{*this, *this};
  coordination::raft::raft_coordinator coordinator;
  leader_actor leader{*this};
  host_actor host{*this};
  registry_actor registry{*this};
  idle_actor coordinator_actor{*this};
  idle_actor middleman{*this};
  idle_actor handshake_thread{*this};
  link_table links;

private:
  time_point advance() override;
  void set_kill_deadline(time_point deadline);
  void terminate();

  void send(const std::string& peer_name, std::string bytes) override;
  void persist(coordination::raft::disk_write change) override;
  void run_in_background(std::function<void()> work,
                         std::function<void(time_point)> done) override;

  // worker::node_effects
  void fence_host(coordination::lease_id id) override;
  void drain_host() override;
  void stop_all_children(time_point deadline) override;
  void stop_node_trees(supervision::stop_mode) override {}
  worker::node_trees_state get_node_trees_state() const override;
  void handle_lease_overrun() override;
  void start_leader(controller::election_result result) override;
  void notify_leader(controller::leader_input input) override;
  void stop_leader() override;
  void publish_view(const coordination::cluster_view& view) override;
  worker::activity_sample
  sample_activity(worker::node_component part_id) override;
  void probe(worker::node_component part_id) override;
  void publish_health(const std::string& problem) override;
  void log(log_level level, std::string_view text) override;
  void report_failure(const util::error& cause) override;
  void stop_components() override;

  std::optional<coordination::raft::disk_write> unsynced_;
  time_point next_tick_{};
  /// The expiry of the kernel's lease timer, on the local clock.
  time_point kill_deadline_ = never;
  bool has_killed_part_ = false;
};

} // namespace swactor::sim
