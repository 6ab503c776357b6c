#pragma once

#include "swactor/detail/fields.hpp"
#include "swactor/enum_names.hpp"
#include "swactor/status.hpp"
#include "util/ids.hpp"

#include <vector>

namespace swactor::protocol {

/// The maximum number of instances, exits or names in one message.
inline constexpr size_t max_batch_size = 512;

/// Identifies an actor on its node. Actor handles are never sent: CAF would
/// route them through the sender, and would then miss the failure of the
/// actor's node.
struct actor_endpoint {
  /// Zero for a task.
  uint64_t actor_id = 0;
  /// See `actor_interface`.
  std::vector<uint64_t> interface;

  SWACTOR_FIELDS(actor_id, interface)
};

/// The replicated state of one name.
struct name_entry {
  /// Statuses list the names of each source in this order.
  enum class source : uint8_t { cluster_tree, node_tree, claim };

  friend constexpr auto enum_names(source) {
    return detail::make_enum_names("cluster_tree", "node_tree", "claim");
  }

  /// A claim has only its name, state, node and token.
  child_status status{};
  source origin = source::claim;
  /// Sorts siblings.
  uint64_t start_index = 0;
  /// The incarnation of `status.node` that `endpoint` belongs to.
  util::incarnation incarnation{};
  actor_endpoint endpoint{};
  /// See `supervision::supervision_tree::restarts_with_supervisor`.
  bool restarts_with_supervisor = false;
  /// The encoded `supervision::restart_state` of a child of a cluster tree;
  /// empty before its first start. Only the next leader decodes it.
  std::string restart_state{};

  std::string_view get_key() const noexcept {
    return status.name;
  }

  SWACTOR_FIELDS(status, origin, start_index, incarnation, endpoint,
                 restarts_with_supervisor, restart_state)
};

/// Lists supervised entries in start order, each supervisor before its
/// children.
std::vector<child_status>
sort_in_tree_order(const std::vector<const name_entry*>& entries);

} // namespace swactor::protocol
