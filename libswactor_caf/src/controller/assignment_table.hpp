#pragma once

#include "placement/scheduler.hpp"
#include "protocol/messages.hpp"
#include "util/ids.hpp"

#include <deque>

namespace swactor::controller {

/// The leader's state for one child, beyond that in the supervision tree. See
/// `store::child_record` for the three token watermarks.
struct child_assignment {
  util::incarnation incarnation{};
  protocol::actor_endpoint endpoint;
  fencing_token min_unhandled_exit_token{};
  /// Empty until the child has been stored.
  std::optional<fencing_token> min_adoptable_token;
  fencing_token min_current_spec_token{};
  /// Null until the first placement.
  placement::requirements_ptr requirements;
  /// Outlasts a crashed instance, so that the next one fits on the same node.
  placement::reservation reservation;
  /// Whether `name_publisher` has queued a change of this child.
  bool has_unpublished_change = false;
};

/// Holds one `child_assignment` for each slot of the supervision tree.
class assignment_table {
public:
  /// Grows the table if necessary, which invalidates no reference.
  child_assignment& operator[](supervision::child_id id) {
    if (id >= assignments_.size())
      assignments_.resize(size_t{id} + 1);
    return assignments_[id];
  }

  /// Returns the exclusive upper bound of all child ids so far.
  size_t get_slot_count() const noexcept {
    return assignments_.size();
  }

private:
  std::deque<child_assignment> assignments_;
};

} // namespace swactor::controller
