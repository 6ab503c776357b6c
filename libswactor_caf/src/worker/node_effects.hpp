#pragma once

#include "controller/leader_input.hpp"
#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "supervision/effects.hpp"
#include "swactor/enum_names.hpp"
#include "util/error.hpp"
#include "worker/stall_detector.hpp"

namespace swactor::worker {

/// The threads that a node needs beside the coordination thread.
enum class node_component : uint8_t {
  link,
  host,
  registry,
  leader,
  middleman,
  handshake_thread,
};

constexpr auto enum_names(node_component) {
  return detail::make_enum_names("link actor", "host", "registry",
                                 "cluster supervisor", "CAF middleman",
                                 "handshake thread");
}

inline constexpr std::array all_node_components{
  node_component::link,      node_component::host,
  node_component::registry,  node_component::leader,
  node_component::middleman, node_component::handshake_thread};

/// Returns whether `part` is an actor of the node, whose exit is reported.
constexpr bool is_actor(node_component part) {
  return part != node_component::middleman
         && part != node_component::handshake_thread;
}

/// The state of the trees with `scope = "node"`.
enum class node_trees_state : uint8_t { running, stuck, stopped };

/// What a `node_lifecycle` does to the rest of its node. No member blocks, runs
/// a user callback or calls the lifecycle.
class node_effects {
public:
  virtual ~node_effects() = default;

  // -- children ---------------------------------------------------------------

  /// Makes the host stop the exclusive children of lease `id`.
  virtual void fence_host(coordination::lease_id id) = 0;

  /// See `host_state::drain` and `host_state::stop_all`. From the first call
  /// of either on, the host reports through `on_host_progress`.
  virtual void drain_host() = 0;
  virtual void stop_all_children(time_point deadline) = 0;

  virtual void stop_node_trees(supervision::stop_mode mode) = 0;
  virtual node_trees_state get_node_trees_state() const = 0;

  /// An exclusive child is about to outlive the lease. Ends the process, unless
  /// the user has set `on_lease_overrun`.
  virtual void handle_lease_overrun() = 0;

  // -- the leader and the registry --------------------------------------------

  virtual void start_leader(controller::election_result result) = 0;
  virtual void notify_leader(controller::leader_input input) = 0;
  virtual void stop_leader() = 0;

  virtual void publish_view(const coordination::cluster_view& view) = 0;

  // -- health -----------------------------------------------------------------

  virtual activity_sample sample_activity(node_component part) = 0;

  /// Sends `part` a message, whose handling changes its `progress_count`.
  virtual void probe(node_component part) = 0;

  /// @param problem Why the node does not renew its lease, or empty.
  virtual void publish_health(const std::string& problem) = 0;

  virtual void log(log_level level, std::string_view text) = 0;

  // -- shutdown ---------------------------------------------------------------

  /// The node stops because of `cause`. With `errc::stuck`, the shutdown is
  /// over and an actor is still running.
  virtual void report_failure(const util::error& cause) = 0;

  /// Closes the port, destroys the coordinator, and makes the actors quit.
  virtual void stop_components() = 0;
};

} // namespace swactor::worker
