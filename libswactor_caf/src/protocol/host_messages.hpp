#pragma once

// The session between the leader and a node's host. The session lasts as long
// as the node's lease.

#include "protocol/name_entry.hpp"
#include "supervision/effects.hpp"
#include "supervision/history.hpp"
#include "swactor/enum_names.hpp"
#include "swactor/options.hpp"
#include "swactor/policy/capabilities.hpp"

#include <variant>

namespace swactor::protocol {

// -- from the leader to a host ------------------------------------------------

struct start_command {
  std::string name;
  fencing_token token{};
  swactor::generation generation{};
  child_options options;
  supervision::instance_history history{};

  SWACTOR_FIELDS(name, token, generation, options, history)
};

struct stop_command {
  fencing_token token{};
  supervision::stop_mode mode = supervision::stop_mode::graceful;

  SWACTOR_FIELDS(token, mode)
};

/// The consequences of an exit are stored, so the host need not report that
/// exit to a later leader.
struct exit_ack {
  fencing_token token{};

  SWACTOR_FIELDS(token)
};

/// A message for the node's log.
struct warning {
  std::string text;

  SWACTOR_FIELDS(text)
};

/// Tells a node that is shutting down that its children's exits are handled. If
/// a leader exited earlier, the children would wait for the next leader.
struct drain_ack {
  SWACTOR_FIELDS()
};

using host_command =
  std::variant<start_command, stop_command, exit_ack, warning, drain_ack>;

// -- from a host to the leader ------------------------------------------------

struct advertisement {
  swactor::capabilities capabilities;
  bool is_draining = false;
  /// Whether the host refuses all starts, because its lease has expired or its
  /// node is shutting down.
  bool rejects_starts = false;

  /// How long a drain waits for the node's temporary children.
  duration drain_deadline = std::chrono::seconds{25};

  SWACTOR_FIELDS(capabilities, is_draining, rejects_starts, drain_deadline)
};

struct instance_report {
  std::string name;
  fencing_token token{};
  swactor::generation generation{};
  child_state state = child_state::starting;
  actor_endpoint endpoint{};
  bool is_stuck = false;

  resource_map resources{};
  supervision::instance_history history{};

  SWACTOR_FIELDS(name, token, generation, state, endpoint, is_stuck, resources,
                 history)
};

struct progress_report {
  enum class step : uint8_t { started, ready, stuck, unhealthy };

  friend constexpr auto enum_names(step) {
    return detail::make_enum_names("started", "ready", "stuck", "unhealthy");
  }

  fencing_token token{};
  step reached_step = step::started;
  actor_endpoint endpoint{};

  SWACTOR_FIELDS(token, reached_step, endpoint)
};

struct exit_report {
  std::string name;
  fencing_token token{};
  swactor::generation generation{};
  exit_kind kind = exit_kind::lost;
  std::string reason;
  supervision::instance_history history{};

  SWACTOR_FIELDS(name, token, generation, kind, reason, history)
};

/// A cluster tree from a node's config: its root, and its encoded `flatten`.
struct tree_definition {
  std::string root;
  std::string definition;

  SWACTOR_FIELDS(root, definition)
};

/// A host's first message in a session.
struct inventory {
  advertisement host_advertisement;
  std::vector<instance_report> instances;
  /// The exits for which the host has received no `exit_ack`.
  std::vector<exit_report> exits;
  std::vector<tree_definition> trees;
  /// Whether further `instances` and `exits` follow. Only the last message has
  /// `host_advertisement` and `trees`.
  bool is_continued = false;

  SWACTOR_FIELDS(host_advertisement, instances, exits, trees, is_continued)
};

using host_report =
  std::variant<progress_report, exit_report, advertisement, inventory>;

} // namespace swactor::protocol
