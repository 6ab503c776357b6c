#pragma once

#include "swactor/detail/fields.hpp"
#include "swactor/enum_names.hpp"
#include "swactor/ids.hpp"
#include "swactor/policy/restart.hpp"
#include "swactor/time.hpp"

#include <string>
#include <vector>

namespace swactor {

/// The current state of one child or supervisor.
struct child_status {
  /// The `type` of a supervisor.
  static constexpr std::string_view supervisor_type = "supervisor";

  bool is_supervisor() const noexcept {
    return type == supervisor_type;
  }

  std::string name;
  /// Empty for a root.
  std::string supervisor;
  /// Its registered type, `supervisor`, or empty if its spec has a factory.
  std::string type;
  child_state state = child_state::stopped;
  /// The node that runs it; empty if there is none.
  std::string node;
  swactor::generation generation{};
  /// The number of its restarts, for any cause.
  uint32_t restarts = 0;
  fencing_token token{};
  /// Why it is not running; empty if it is.
  std::string reason;
  /// How the previous instance ended, unless its supervisor stopped it.
  std::string last_exit;
  duration uptime{};
  /// Whether it was added at run time, as a pool's children are.
  bool added = false;

  SWACTOR_FIELDS(name, supervisor, type, state, node, generation, restarts,
                 token, reason, last_exit, uptime, added)
};

/// Trees in start order, each supervisor before its children.
struct tree_status {
  std::vector<child_status> children;

  /// Returns the entry of that name, or null.
  const child_status* find(std::string_view name) const {
    for (const auto& child : children)
      if (child.name == name)
        return &child;
    return nullptr;
  }

  SWACTOR_FIELDS(children)
};

enum class event_kind : uint8_t {
  /// An instance has run its initialiser.
  started,
  /// An instance with `ready_within` has signalled.
  ready,
  /// An instance has ended, not cleanly.
  failed,
  /// A new instance is scheduled.
  restarting,
  /// The new instance starts on another node than the last.
  moved,
  /// A limit or the strategy leaves the child `failed`.
  gave_up,
  /// An instance has ended cleanly, or because its supervisor stopped it.
  stopped,
  /// No node fits.
  pending,
  /// An instance has not exited within `stuck_after` of a kill.
  stuck,
  /// The observer was too slow, and missed `lost` events.
  lagged,
};

constexpr auto enum_names(event_kind) {
  return detail::make_enum_names("started", "ready", "failed", "restarting",
                                 "moved", "gave_up", "stopped", "pending",
                                 "stuck", "lagged");
}

/// One difference between a running tree and a new spec of it.
struct tree_change {
  enum class kind : uint8_t {
    add,
    remove,
    /// Its settings differ, or its strategy ties it to a sibling whose settings
    /// do.
    restart,
    /// Its settings or its start position differ, and it is not restarted.
    update,
  };

  friend constexpr auto enum_names(kind) {
    return detail::make_enum_names("add", "remove", "restart", "update");
  }

  kind what = kind::add;
  std::string name{};
  std::string supervisor{};
  /// The keys that differ, or why it is affected. It never holds `args`.
  std::string detail{};

  SWACTOR_FIELDS(what, name, supervisor, detail)
};

/// Something that happened to a child or a supervisor.
struct event {
  event_kind kind = event_kind::started;
  std::string child{};
  swactor::generation generation{};
  std::string node{};
  /// At most 1,024 bytes.
  std::string reason{};
  uint64_t lost = 0;

  SWACTOR_FIELDS(kind, child, generation, node, reason, lost)
};

} // namespace swactor
