#pragma once

#include "swactor/enum_names.hpp"

#include <cstdint>

namespace swactor {

/// The library's error codes. Their values are sent between nodes: append only.
enum class errc : uint8_t {
  none,
  invalid_argument,
  invalid_spec,
  invalid_config,
  no_such_child,
  duplicate_child,
  already_running,
  start_failed,
  not_running,
  child_failed,
  escalated,
  stuck,
  unknown_name,
  name_taken,
  wrong_type,
  unavailable,
  queue_full,
  repeated_signal,
  stale_signal,
  no_leader,
  refused,
  unreachable,
  timeout,
  cannot_listen,
  storage,
  bad_message,
  closed,
};

constexpr auto enum_names(errc) {
  return detail::make_enum_names(
    "none", "invalid_argument", "invalid_spec", "invalid_config",
    "no_such_child", "duplicate_child", "already_running", "start_failed",
    "not_running", "child_failed", "escalated", "stuck", "unknown_name",
    "name_taken", "wrong_type", "unavailable", "queue_full", "repeated_signal",
    "stale_signal", "no_leader", "refused", "unreachable", "timeout",
    "cannot_listen", "storage", "bad_message", "closed");
}

} // namespace swactor
