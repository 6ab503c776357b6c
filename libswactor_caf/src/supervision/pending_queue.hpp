#pragma once

#include "supervision/child.hpp"

#include <functional>
#include <map>
#include <set>

namespace swactor::supervision {

/// The children that fit on no node, grouped by placement class. If one member
/// of a class does not fit, none does, so a retry costs one attempt for each
/// class plus one for each child that starts.
class pending_queue {
public:
  /// Inserts `entry`, or moves it to the class `class_id`, and sets the pending
  /// reason of that class. Returns whether the reason of `entry` has changed.
  bool insert(sequence::member entry, uint64_t class_id,
              std::string_view reason);

  /// Does nothing if `entry` is absent.
  void erase(sequence::member entry);

  /// The child `id` must be present.
  const std::string& get_reason(child_id id) const {
    return class_by_child_[id]->reason;
  }

  size_t get_child_count() const noexcept {
    return child_count_;
  }

  /// Calls `attempt` for children in start order, and skips the rest of a class
  /// once a member has stayed in it. `attempt` may insert or erase only the
  /// child that it is given, and ends the pass by returning false.
  /// @returns Whether the pass was complete.
  bool retry(const std::function<bool(child_id)>& attempt);

  /// Visits the members of each class whose reason changed since the last call.
  void flush_reason_changes(const std::function<void(child_id)>& visit);

private:
  struct placement_class {
    uint64_t id = 0;
    std::set<sequence::member> members{};
    std::string reason{};
    bool has_new_reason = false;
  };

  /// No class is empty.
  std::map<uint64_t, placement_class> classes_;
  /// Indexed by `child_id`; null for a child that is absent.
  std::vector<placement_class*> class_by_child_;
  size_t child_count_ = 0;
};

} // namespace swactor::supervision
