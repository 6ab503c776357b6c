#pragma once

// State that a new leader takes from hosts and registries instead of the store,
// so that a restart needs no write.

#include "policy/intensity_window.hpp"
#include "swactor/ids.hpp"
#include "swactor/policy/intensity.hpp"
#include "swactor/policy/restart.hpp"

namespace swactor::supervision {

/// What a host retains about the child of one instance.
struct instance_history {
  /// The values of both counts at the start of the instance.
  uint32_t restart_count = 0;
  uint32_t failure_count = 0;
  duration uptime{};

  SWACTOR_FIELDS(restart_count, failure_count, uptime)
};

/// What each registry retains about a child, in addition to its status.
struct restart_state {
  /// The tree's internal state, from which the status is derived.
  child_state state = child_state::stopped;
  uint32_t failure_count = 0;
  /// The instance whose exit led to the scheduled restart; zero without one.
  fencing_token handled_token{};
  duration remaining_backoff{};
  std::vector<policy::restart_group> child_window{};
  std::vector<policy::restart_group> supervisor_window{};

  SWACTOR_FIELDS(state, failure_count, handled_token, remaining_backoff,
                 child_window, supervisor_window)
};

} // namespace swactor::supervision
