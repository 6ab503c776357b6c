#pragma once

#include "swactor/arguments.hpp"
#include "swactor/policy/backoff.hpp"
#include "swactor/policy/capabilities.hpp"
#include "swactor/policy/intensity.hpp"
#include "swactor/policy/restart.hpp"

namespace swactor {

/// Periodic probes of a running actor. Each interval starts when the last probe
/// has been answered or has timed out.
struct health_check {
  duration interval = std::chrono::seconds{5};
  duration timeout = std::chrono::seconds{1};
  /// The number of consecutive failed probes that restart the child.
  uint32_t failures = 3;
  /// A string to send as the probe. The default is the factory's probe, or else
  /// a request that every actor answers.
  std::optional<std::string> probe{};

  SWACTOR_FIELDS(interval, timeout, failures, probe)
};

/// All settings of a child except its name and its factory.
struct child_options {
  /// A registered child type; empty if the spec has a factory.
  std::string type;
  arguments args;
  restart_type restart = permanent;
  /// Whether its exit counts toward its supervisor's `auto_shutdown`.
  bool significant = false;
  /// The maximum number of restarts after its own exits, over its lifetime.
  std::optional<uint32_t> max_restarts;
  /// The time from the stop request to the kill. The default is 5 s, and
  /// unlimited for a supervisor.
  std::optional<duration> shutdown;
  /// The time from the kill until the child counts as stuck.
  duration stuck_after = std::chrono::seconds{5};
  /// If set, the start is complete only when the child calls `ready()`, which
  /// it must do within this time.
  std::optional<duration> ready_within;
  std::optional<health_check> health;
  /// A restart limit for this child alone. Beyond it, the child stays `failed`.
  std::optional<swactor::intensity> intensity;
  /// Replaces its supervisor's backoff.
  std::optional<swactor::backoff> backoff;
  swactor::failover failover = failover::exclusive;
  /// Constraints that its node must meet; see docs/placement.md.
  std::vector<std::string> requirements;
  /// Constraints that rank nodes: the node that meets the most is preferred.
  std::vector<std::string> preferences;
  /// The resources that it reserves on its node.
  resource_map resources;
  /// Expands the spec into this many children, named `name-0`, `name-1` and so
  /// on.
  std::optional<uint32_t> replicas;
  /// A label over whose values its replicas are spread evenly, or `node`.
  std::string spread;
  /// The maximum number of its replicas on one node.
  std::optional<uint32_t> max_per_node;
  /// In a replica, the name of the spec that it was expanded from.
  std::string replica_of;

  static constexpr duration default_shutdown = std::chrono::seconds{5};

  SWACTOR_FIELDS(type, args, restart, significant, max_restarts, shutdown,
                 stuck_after, ready_within, health, intensity, backoff,
                 failover, requirements, preferences, resources, replicas,
                 spread, max_per_node, replica_of)
};

/// All settings of a supervisor except its name and its children.
struct supervisor_options {
  std::string strategy = "one_for_one";
  arguments strategy_args;
  swactor::intensity intensity;
  swactor::backoff backoff;
  swactor::auto_shutdown auto_shutdown = auto_shutdown::never;

  SWACTOR_FIELDS(strategy, strategy_args, intensity, backoff, auto_shutdown)
};

} // namespace swactor
