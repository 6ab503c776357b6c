#pragma once

#include "worker/node_effects.hpp"

namespace swactor::worker {

/// Tracks whether each of a node's parts runs, has stalled or has ended.
class thread_watchdog {
public:
  thread_watchdog(node_effects& effects, coordination::timing timers);

  /// Samples and probes the parts that have not ended.
  void tick();

  void set_ended(node_component part);

  bool is_responsive(node_component part) const;

  bool have_all_ended() const;

  /// Describes the first stalled part, or returns "".
  std::string describe_stall() const;

private:
  struct part_state {
    stall_detector detector;
    bool has_ended = false;
  };

  node_effects& effects_;
  /// Indexed by `node_component`.
  std::vector<part_state> parts_;
};

} // namespace swactor::worker
