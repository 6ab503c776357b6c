#pragma once

#include "policy/intensity_window.hpp"
#include "swactor/enum_names.hpp"
#include "swactor/ids.hpp"
#include "swactor/spec.hpp"
#include "util/shared_string.hpp"

#include <list>

namespace swactor::supervision {

/// The index of a child's slot in its `child_table`. Indexes are dense, and are
/// reused.
using child_id = uint32_t;

inline constexpr child_id no_child = UINT32_MAX;

/// The part of a child's state that is stored for the next leader.
enum class persisted_state : uint8_t {
  /// The child should run.
  none,
  /// A supervisor has started all its children and is not stopping, or a child
  /// that must not start twice has started.
  started,
  stopped,
  finished,
  failed,
};

/// Tells whether a child in `state` stays inactive until a command starts it.
constexpr bool is_terminal(persisted_state state) noexcept {
  return state != persisted_state::none && state != persisted_state::started;
}

/// Tells whether a child in `state` has an instance.
constexpr bool has_instance(child_state state) noexcept {
  using enum child_state;
  return state == starting || state == running || state == stopping;
}

constexpr auto enum_names(persisted_state) {
  return detail::make_enum_names("none", "started", "stopped", "finished",
                                 "failed");
}

/// Siblings that stop one at a time in reverse order, and then start one at a
/// time in order. A first start, a group restart and a shutdown are each one
/// sequence. A child is in at most one, so overlapping sequences are merged.
struct sequence {
  /// Refers to a child. `start_index` detects the reuse of the slot `id`.
  struct member {
    uint64_t start_index;
    child_id id;

    // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the generated `!= 0`.
    auto operator<=>(const member&) const = default;
  };

  bool is_cancelled() const noexcept {
    return supervisor == no_child;
  }

  /// `no_child` once the sequence is complete, merged or cancelled.
  child_id supervisor = no_child;
  /// In start order. Includes children that have left the sequence.
  std::vector<member> members;
  /// Members from this index on need no stop.
  size_t stop_cursor = 0;
  /// Members before this index need no start.
  size_t start_cursor = 0;
  /// The pending member that the later members wait for.
  child_id blocker = no_child;
  bool is_due = false;
  std::list<sequence>::iterator position;
};

/// The state that only a supervisor has.
struct supervisor_state {
  explicit supervisor_state(intensity limit) : window(limit) {}

  child_id first_child = no_child;
  child_id last_child = no_child;
  std::unique_ptr<restart_strategy> strategy;
  policy::intensity_window window;
  /// The sequence whose completion ends the supervisor's start.
  sequence* boot_sequence = nullptr;
  /// The sequence that a child added now would join.
  sequence* latest_sequence = nullptr;
  uint32_t alive_count = 0;
  uint32_t stuck_count = 0;
  /// The number of significant children that are not inactive.
  uint32_t significant_count = 0;
  /// The number of names that a pool has generated.
  uint64_t generated_name_count = 0;
  /// How a stopping supervisor will exit.
  exit_kind outcome = exit_kind::clean;
  /// Whether the children differ from those of the spec.
  bool has_edited_children = false;
  /// Whether the next start keeps the children's stored states and counts.
  bool keeps_child_states = false;
  /// Whether the next start continues the generation of an earlier leader.
  bool continues_generation = false;
  /// Cached properties of `strategy`.
  bool ties_siblings = false;
  bool restarts_lost_children = true;
};

/// An actor, a task or a supervisor in a tree.
struct child {
  /// The cause of a start, which determines the response to its failure.
  enum class start_cause : uint8_t { boot, added, manual, restart };

  /// What follows the exit of an instance that its supervisor is stopping. The
  /// strategy is never consulted for such an exit, whatever its reason.
  enum class post_exit_action : uint8_t { none, restart, deactivate, erase };

  /// Returns whether the child has an instance.
  bool is_alive() const noexcept {
    return has_instance(state);
  }

  bool is_starting_or_running() const noexcept {
    return state == child_state::starting || state == child_state::running;
  }

  /// Returns whether `stored_state` keeps the child from being started.
  bool is_stored_inactive() const noexcept {
    return is_terminal(stored_state);
  }

  bool is_temporary() const noexcept {
    return spec.options().restart == temporary;
  }

  bool is_root() const noexcept {
    return parent == 0;
  }

  const std::string& get_name() const noexcept {
    return spec.name();
  }

  supervision::sequence::member get_member_key() const noexcept {
    return {start_index, id};
  }

  duration get_uptime(time_point now) const noexcept {
    return has_finished_starting ? now - running_since : duration::zero();
  }

  /// Sets `next_action` to `deactivate` or `erase`. An earlier `erase` wins.
  void set_final_action(post_exit_action action) noexcept {
    if (next_action != post_exit_action::erase)
      next_action = action;
  }

  child_spec spec;
  /// The exit reason of the last instance.
  util::shared_string reason;
  std::unique_ptr<supervisor_state> supervisor;
  /// Created on demand, for a child with an `intensity` of its own.
  std::unique_ptr<policy::intensity_window> window;
  supervision::sequence* sequence = nullptr;
  /// The node of the current or last instance; null outside a node.
  const std::string* node = nullptr;
  /// Increases in start order, and is never reused.
  uint64_t start_index = 0;
  fencing_token token{};
  time_point running_since{};
  /// The end of the backoff delay.
  time_point backoff_deadline{};
  child_id id = no_child;
  child_id parent = no_child;
  child_id previous_sibling = no_child;
  child_id next_sibling = no_child;
  swactor::generation generation{};
  uint32_t restart_count = 0;
  /// The restarts that count against `max_restarts`.
  uint32_t counted_restart_count = 0;
  /// The number of consecutive failures.
  uint32_t failure_count = 0;
  child_state state = child_state::stopped;
  start_cause last_start_cause = start_cause::boot;
  post_exit_action next_action = post_exit_action::none;
  persisted_state stored_state = persisted_state::none;
  /// Whether the instance has finished starting.
  bool has_finished_starting = false;
  bool is_stuck = false;
  /// Whether the child comes from its root's spec, and not from `add_child`.
  bool is_declared = false;
  /// Whether `pending_commands` has an entry for the child.
  bool has_pending_command = false;
  /// Whether the instance is lost, and `restart_policy` has yet to decide.
  bool has_unhandled_loss = false;
  /// Whether an earlier leader has included the next start in `restart_count`.
  bool is_restart_counted = false;
};

} // namespace swactor::supervision
