#pragma once

#include "supervision/spec_validator.hpp"
#include "supervision/supervision_tree.hpp"

#include <unordered_map>
#include <unordered_set>

namespace swactor::supervision {

/// The difference between running trees and their desired specs. A manually
/// added child is kept, unless a spec uses its name or drops its supervisor.
/// The difference is valid until the next event of the trees.
class spec_diff {
public:
  /// Returns whether an absent temporary child has already had its one start.
  using has_run_predicate = std::function<bool(const child_spec&)>;

  /// Changes nothing. `roots` must be valid, and outlive the difference.
  /// @throws error_exception if `roots` conflict with a child that is kept.
  spec_diff(supervision_tree& trees, const std::vector<child_spec>& roots,
            const validation_context& context, has_run_predicate has_run);

  const std::vector<tree_change>& get_changes() const noexcept {
    return changes_;
  }

  /// Returns the groups of siblings that must be removed before `apply`.
  const std::vector<std::vector<child_id>>& get_removals() const noexcept {
    return removals_;
  }

  /// Applies the additions and updates. `get_removals` must be empty.
  void apply(time_point now);

private:
  using change_kind = tree_change::kind;

  struct desired_child {
    child_spec spec;
    std::string_view supervisor;
  };

  /// A change to the membership or the order of the trees.
  struct edit {
    enum class operation : uint8_t { add_root, declare, move_to_end };

    operation type;
    /// The supervisor for `declare`, and the child for `move_to_end`.
    child_id id = no_child;
    child_spec spec{};
  };

  /// The arguments of `supervision_tree::redefine`.
  struct redefinition {
    child_id id;
    child_spec spec;
    bool is_changed;
  };

  void index_spec(const child_spec& spec, std::string_view supervisor);
  bool is_kept(const child& current) const;

  /// Returns whether a live instance of `current` has to restart.
  bool compare_child(const child& current, const child_spec& desired);

  void compare_children(const child& current, const supervisor_spec& desired);

  /// Records the removals among the children of `current`. Returns the manually
  /// added children that are kept.
  std::vector<child_id> partition_children(const child& current,
                                           const supervisor_spec& desired);

  /// Records the siblings that the strategy restarts with `restarted`.
  void record_group_restarts(const supervisor_spec& desired,
                             const siblings::list& children,
                             const std::vector<std::string_view>& restarted);

  void record_removal(const child& current, std::string_view detail);
  void record_addition(const child_spec& desired, std::string_view supervisor);

  /// Throws if an added child has the name of a child that is kept.
  void check_added_names() const;

  supervision_tree& trees_;
  const validation_context& context_;
  has_run_predicate has_run_;
  std::unordered_map<std::string, desired_child> desired_;
  std::unordered_set<std::string_view> removed_names_;
  std::vector<tree_change> changes_;
  std::vector<std::vector<child_id>> removals_;
  std::vector<edit> edits_;
  /// Applied after all `edits_`, so that strategies see the final order.
  std::vector<redefinition> redefinitions_;
};

} // namespace swactor::supervision
