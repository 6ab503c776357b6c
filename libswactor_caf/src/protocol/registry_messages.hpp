#pragma once

// The session between the leader and a node's registry. The session lasts while
// the node is reachable.

#include "protocol/command.hpp"
#include "protocol/name_entry.hpp"

#include <variant>

namespace swactor::protocol {

/// A registry's copy of the entry of a cluster tree's child, received `age`
/// ago.
struct last_known_child {
  name_entry entry;
  duration age{};

  SWACTOR_FIELDS(entry, age)
};

/// A snapshot is a sequence of updates that together hold all names of the
/// sender.
struct names_update {
  /// Whether this update ends a snapshot.
  bool ends_snapshot = false;
  std::vector<name_entry> entries{};
  std::vector<std::string> erased{};
  /// Whether this update begins a snapshot of the leader.
  bool begins_snapshot = false;
  /// Only in the snapshot of a registry.
  std::vector<last_known_child> last_known{};

  SWACTOR_FIELDS(ends_snapshot, entries, erased, begins_snapshot, last_known)
};

struct request {
  uint64_t id = 0;
  leader_command body;

  SWACTOR_FIELDS(id, body)
};

/// Releases a claim, unless the name now has a different token.
struct unregister_name {
  std::string name;
  fencing_token token{};

  SWACTOR_FIELDS(name, token)
};

/// A larger batch would overflow every observer's queue.
inline constexpr size_t max_event_batch_size = 1024;

struct event_batch {
  std::vector<event> events;

  SWACTOR_FIELDS(events)
};

/// The key that a node with TLS presents on new connections.
struct key_report {
  std::string fingerprint;

  SWACTOR_FIELDS(fingerprint)
};

/// A registry starts each session with a snapshot of its own names.
using registry_to_leader_message =
  std::variant<names_update, request, unregister_name, event_batch, key_report>;

struct response {
  uint64_t id = 0;
  command_result body;

  SWACTOR_FIELDS(id, body)
};

/// Revoked keys. The first update in a session lists all of them.
struct revocation_update {
  std::vector<std::string> fingerprints;

  SWACTOR_FIELDS(fingerprints)
};

using leader_to_registry_message =
  std::variant<names_update, response, event_batch, revocation_update>;

} // namespace swactor::protocol
