#pragma once

#include "swactor/detail/fields.hpp"
#include "swactor/ids.hpp"
#include "swactor/time.hpp"

#include <optional>
#include <string>
#include <vector>

namespace swactor {

/// The current owner of a name.
struct name_info {
  std::string name;
  /// Empty outside a node.
  std::string node;
  fencing_token token{};

  SWACTOR_FIELDS(name, node, token)
};

struct name_list {
  /// In alphabetical order.
  std::vector<name_info> names;

  SWACTOR_FIELDS(names)
};

/// Tells a watcher the current owner of a name.
struct name_change {
  std::string name;
  /// Empty if the name has no owner.
  std::optional<name_info> owner;

  SWACTOR_FIELDS(name, owner)
};

/// How a `ref` buffers messages while its name has no running instance.
struct ref_options {
  /// A `wait` that exceeds a failover: 30 s, plus three leases on a node.
  static constexpr duration automatic = duration::min();

  /// How long a message may wait. A request's own timeout applies as well.
  duration wait = automatic;
  /// How many messages may wait.
  size_t capacity = 16384;

  auto operator<=>(const ref_options&) const = default;
};

/// How many messages the refs of a supervisor or a node have dropped, by cause.
struct ref_drop_counts {
  /// No instance started within `ref_options::wait`.
  uint64_t timeout = 0;
  /// The ref held `ref_options::capacity` messages already.
  uint64_t queue_full = 0;
  /// The child was stopped, finished, failed, removed or of the wrong type.
  uint64_t unavailable = 0;

  bool operator==(const ref_drop_counts&) const = default;
};

} // namespace swactor
