#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "util/error.hpp"
#include "worker/lease_guard.hpp"
#include "worker/thread_watchdog.hpp"

#include <map>

namespace swactor::worker {

/// A node from its start to its end: it ticks the coordinator, enforces the
/// lease, suspends renewals while a part is stalled, starts and stops the
/// leader, and shuts down in order. It does no I/O, and the simulator runs it
/// too. Call `advance` after each batch of events, and at the time it returns.
class node_lifecycle : public coordination::observer {
public:
  struct settings {
    std::string name;
    coordination::timing timers;
    duration drain_deadline{};
    /// A cluster of one: its lease never ends, and no other node replaces its
    /// children.
    bool is_single_node = false;
  };

  /// The host's state during a shutdown.
  struct host_progress {
    size_t instance_count = 0;
    bool is_drained = false;
    bool has_stopped_all = false;
  };

  node_lifecycle(node_effects& effects, lease_guard& lease, settings config);

  /// @param coordinator Has this object as its observer.
  void start(coordination::coordinator& coordinator, time_point now);

  time_point advance(time_point now);

  /// Returns null once the node has failed or stopped.
  coordination::coordinator* get_coordinator() const noexcept {
    return coordinator_;
  }

  /// Returns whether all parts have ended, or one has been reported as stuck.
  bool is_finished() const noexcept {
    return stage_ == stage::finished;
  }

  bool is_leaving() const noexcept {
    return stage_ != stage::running;
  }

  /// Returns whether the node has ever held a lease.
  bool has_joined() const noexcept {
    return has_joined_;
  }

  /// Publishes the coordinator's view now, if it has changed.
  void refresh_view();

  // -- peers ------------------------------------------------------------------

  /// The coordination connection to `peer` is established.
  void on_peer_connected(const coordination::member& peer, time_point now);

  /// The CAF connection to a connected peer is established too.
  void on_peer_linked(const std::string& name);

  /// A connected peer has been silent for half a lease, or is so no longer.
  void on_peer_suspected(const std::string& name, bool is_suspected);

  void on_peer_disconnected(const std::string& name, time_point now);

  // -- shutdown ---------------------------------------------------------------

  /// Drains the node, releases its lease, and stops its parts.
  void leave(time_point now);

  void on_host_progress(host_progress progress);

  /// Fails the node, unless it has told its parts to stop.
  void on_component_exited(node_component part, std::string_view reason);

  // -- coordination::observer -------------------------------------------------

  void on_lease_granted(coordination::lease_id id, time_point end) override;
  void on_lease_refused(coordination::lease_id id) override;
  void on_leader_changed(const std::string& leader) override;
  void on_failure(const util::error& cause) override;
  void log(log_level level, std::string_view text) override;
  void on_elected(coordination::leader_snapshot snapshot) override;
  void on_deposed() override;
  void on_lease_started(const coordination::lease& started) override;
  void on_lease_ended(coordination::lease_id id) override;
  void on_committed() override;
  void on_store_error_changed(const util::error& cause) override;

private:
  enum class stage : uint8_t {
    running,
    /// The leader moves the children away.
    draining,
    /// The host stops the remaining children.
    stopping_children,
    /// The lease is released, the leadership is transferred, and the
    /// node-scoped trees stop.
    handing_over,
    /// The parts have been told to quit.
    stopping_parts,
    finished,
  };

  struct peer_state {
    coordination::member member;
    time_point connected_at;
    bool is_linked = false;
    bool is_suspected = false;
  };

  void enforce_lease();
  void check_health();
  std::string describe_health_error() const;
  void notify_leader(controller::leader_input input);

  void advance_shutdown();
  time_point get_forced_phase_time(int quarters_left) const;
  bool is_drained() const;
  bool has_left() const;
  void stop_components();
  void report_stuck(std::string_view text);

  node_effects& effects_;
  lease_guard& lease_;
  const settings config_;
  thread_watchdog health_;
  coordination::coordinator* coordinator_ = nullptr;
  time_point now_{};
  time_point next_tick_{};
  std::map<std::string, peer_state> peers_;
  coordination::cluster_view view_;
  bool is_view_stale_ = true;
  time_point leader_changed_at_{};
  std::string health_error_;
  bool is_leader_ = false;
  bool has_joined_ = false;
  bool has_overrun_ = false;

  stage stage_ = stage::running;
  time_point stage_deadline_ = never;
  /// When the whole shutdown must be over.
  time_point shutdown_deadline_ = never;
  host_progress host_;
};

} // namespace swactor::worker
