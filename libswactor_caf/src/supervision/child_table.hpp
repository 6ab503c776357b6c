#pragma once

#include "supervision/effects.hpp"
#include "supervision/pending_queue.hpp"
#include "supervision/quota.hpp"
#include "util/error.hpp"
#include "util/name_index.hpp"
#include "util/slot_allocator.hpp"

#include <deque>
#include <expected>
#include <utility>

namespace swactor::supervision {

/// The owner of a set of trees.
enum class tree_owner : uint8_t {
  /// A failed root stays down, and a restarted supervisor returns to its spec.
  program,
  /// A failed root is retried, and added, removed and stopped children stay so.
  /// A failed supervisor keeps its children's stored states and counts.
  node,
};

/// Stores the children of all trees: their slots, sibling links and names, and
/// the counters and indexes that follow from their states and specs. Children
/// never move in memory.
class child_table {
public:
  child_table(tree_effects& effects, tree_owner owner);

  /// Appends a child to `parent`, without its descendants and without effects.
  child& allocate(child& parent, child_spec spec, uint64_t start_index);

  /// Appends a stopped child and its descendants to `parent`, and saves them.
  child& insert(child& parent, const child_spec& spec, bool is_declared);

  /// Removes an inactive child that has no children from its tree. The child
  /// stays readable until `release`.
  void detach(child& target);

  void release(child& target);

  /// Makes `target` the last of its siblings, with a new `start_index`.
  void move_to_end(child& target);

  void replace_spec(child& target, const child_spec& spec);

  void set_state(child& target, child_state state);

  /// Saves `target` if `state` is a change.
  void set_stored_state(child& target, persisted_state state);

  auto& operator[](this auto& self, child_id id) noexcept {
    return self.children_[id];
  }

  /// Returns the unnamed parent of all roots.
  auto& get_sentinel_root(this auto& self) noexcept {
    return self.children_[0];
  }

  auto& get_parent(this auto& self, const child& target) noexcept {
    return self.children_[target.parent];
  }

  /// Returns `no_child` if no child has that name.
  child_id find_id(std::string_view name) const;

  auto* find(this auto& self, std::string_view name) {
    auto id = self.find_id(name);
    return id == no_child ? nullptr : &self.children_[id];
  }

  /// Returns the actor or task in the slot `id`, if it has an instance.
  child* find_instance(child_id id);

  /// Visits in start order. `visit` may erase the child that it is given.
  template <class Visit>
  void for_each_child(this auto& self, const child& supervisor, Visit visit) {
    for (auto id = supervisor.supervisor->first_child; id != no_child;)
      visit(self[std::exchange(id, self[id].next_sibling)]);
  }

  /// Fails if a name of `spec`, its replicas or its descendants is in use.
  std::expected<void, util::error> check_names(const child_spec& spec) const;

  /// Returns an error if the owner is a node, and `added` exceeds its quota.
  std::expected<void, util::error> check_added_quota(const child_spec& added);

  const quota_usage& get_quota_usage() const noexcept {
    return quota_usage_;
  }

  /// Holds exactly the children in the state `pending`. The caller inserts a
  /// child before it sets that state; `set_state` erases the child.
  auto& get_pending_queue(this auto& self) noexcept {
    return self.pending_queue_;
  }

  size_t get_child_count() const noexcept {
    return name_index_.size();
  }

  /// Counts the children that are neither inactive nor running supervisors.
  size_t get_active_count() const noexcept {
    return active_count_;
  }

  /// Counts the actors and tasks in the state `starting`.
  size_t get_starting_count() const noexcept {
    return starting_count_;
  }

  bool is_owned_by_node() const noexcept {
    return owner_ == tree_owner::node;
  }

  bool is_shutting_down() const noexcept {
    return get_sentinel_root().state == child_state::stopping;
  }

  /// Returns whether only `start_child` may start `target` again.
  bool is_stopped_by_operator(const child& target) const noexcept {
    return is_owned_by_node()
           && target.stored_state == persisted_state::stopped;
  }

private:
  void link(child& target);
  void unlink(child& target);

  /// Adds `delta` to each counter that includes `target`.
  void update_counters(const child& target, int delta);

  tree_effects& effects_;
  tree_owner owner_;
  std::deque<child> children_;
  util::slot_allocator slots_;
  util::name_index name_index_;
  pending_queue pending_queue_;
  quota_meter quota_meter_;
  /// Zero unless the owner is a node.
  quota_usage quota_usage_;
  uint64_t next_start_index_ = 1;
  size_t active_count_ = 0;
  size_t starting_count_ = 0;
};

} // namespace swactor::supervision
