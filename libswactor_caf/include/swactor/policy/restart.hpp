#pragma once

#include "swactor/enum_names.hpp"

#include <cstdint>

namespace swactor {

/// Which exits of a child call for a restart.
enum class restart_type : uint8_t { permanent, transient, temporary };

constexpr auto enum_names(restart_type) {
  return detail::make_enum_names("permanent", "transient", "temporary");
}

/// Restarts after every exit.
inline constexpr auto permanent = restart_type::permanent;

/// Restarts unless the exit was clean.
inline constexpr auto transient = restart_type::transient;

/// Never restarts, and is removed once it has exited.
inline constexpr auto temporary = restart_type::temporary;

/// How an instance of a child ended.
enum class exit_kind : uint8_t {
  /// On its own, with the reason `normal` or `user_shutdown`.
  clean,
  /// With any other reason, or it failed to start or to stay healthy.
  failure,
  /// Its node was lost, fenced or drained. No restart limit counts such an
  /// exit.
  lost,
};

constexpr auto enum_names(exit_kind) {
  return detail::make_enum_names("clean", "failure", "lost");
}

constexpr bool needs_restart(restart_type type, exit_kind exit) noexcept {
  return type == permanent || (type == transient && exit != exit_kind::clean);
}

/// When a supervisor shuts down because its significant children have ended.
enum class auto_shutdown : uint8_t { never, any_significant, all_significant };

constexpr auto enum_names(auto_shutdown) {
  return detail::make_enum_names("never", "any_significant", "all_significant");
}

/// When a child starts on another node after its node has become unreachable.
enum class failover : uint8_t {
  /// Once the node's lease has expired, so that two instances never run at
  /// once.
  exclusive,
  /// As soon as the node is suspected. Two instances may run until the node is
  /// reachable again.
  eager,
};

constexpr auto enum_names(failover) {
  return detail::make_enum_names("exclusive", "eager");
}

/// What a child is doing, as `status` shows it.
enum class child_state : uint8_t {
  starting,
  running,
  stopping,
  restarting,
  pending,
  stopped,
  finished,
  failed,
};

constexpr auto enum_names(child_state) {
  return detail::make_enum_names("starting", "running", "stopping",
                                 "restarting", "pending", "stopped", "finished",
                                 "failed");
}

/// Tells whether a child is neither running nor scheduled to start.
constexpr bool is_inactive(child_state state) noexcept {
  return state == child_state::stopped || state == child_state::finished
         || state == child_state::failed;
}

} // namespace swactor
