#pragma once

#include "controller/assignment_table.hpp"
#include "controller/commit_queue.hpp"
#include "controller/name_service.hpp"
#include "supervision/supervision_tree.hpp"

#include <deque>

namespace swactor::controller {

/// Replicates all names and events to the registries: a snapshot at the start
/// of a session, and then throttled deltas.
class name_publisher {
public:
  name_publisher(const context& shared, node_table& nodes,
                 commit_queue& commits, assignment_table& assignments,
                 name_service& names, supervision::supervision_tree& trees)
    : context_(shared),
      nodes_(nodes),
      commits_(commits),
      assignments_(assignments),
      names_(names),
      trees_(trees) {}

  void mark_child_changed(supervision::child_id id) {
    if (!std::exchange(assignments_[id].has_unpublished_change, true))
      changed_children_.push_back(id);
  }

  /// Beyond `protocol::max_event_batch_size`, drops and counts the oldest
  /// event.
  void add_event(event occurrence);

  /// Makes the next publication due at once.
  void reset_throttle() noexcept {
    throttle_time_ = {};
  }

  time_point get_next_deadline() const;

  /// Call it after `commit_queue::flush_changes`, and before `flush_messages`.
  void publish_if_due();

private:
  /// Returns the nodes whose registries have sent their snapshots.
  auto get_subscribers();

  void publish_name_changes();
  void stream_snapshots();
  void publish_events();

  std::vector<std::string> encode_name_changes();

  /// Encodes the names from slot `cursor` on, and advances `cursor`.
  std::string encode_snapshot_batch(std::optional<uint64_t>& cursor) const;

  /// Does nothing if the slot `id` is vacant.
  void append_child_entry(supervision::child_id id,
                          protocol::names_update& batch) const;

  const context& context_;
  node_table& nodes_;
  commit_queue& commits_;
  assignment_table& assignments_;
  name_service& names_;
  const supervision::supervision_tree& trees_;
  std::vector<supervision::child_id> changed_children_;
  std::deque<event> events_;
  uint64_t dropped_event_count_ = 0;
  /// When the publications so far would have ended, had they been evenly
  /// spaced.
  time_point throttle_time_{};
};

} // namespace swactor::controller
