#pragma once

#include "supervision/child_lifecycle.hpp"

#include <vector>

namespace swactor::supervision {

/// Handles the exits and evictions of children: classifies each one, and
/// executes the decision of `restart_policy`.
class exit_handler {
public:
  exit_handler(tree_effects& effects, child_table& table,
               pending_commands& commands, sequencer& order,
               restart_policy& policy, child_lifecycle& lifecycle)
    : effects_(effects),
      table_(table),
      commands_(commands),
      sequencer_(order),
      policy_(policy),
      lifecycle_(lifecycle) {}

  /// Handles the exit of an instance, or of a supervisor with no live child.
  void handle_exit(child& target, exit_kind kind, std::string_view reason);

  /// Handles the children of `supervisor` that have an unhandled loss from
  /// before a change of leader.
  void handle_inherited_losses(child& supervisor);

  /// Queues a restart of a live actor or task, unless it is temporary. `reason`
  /// must stay valid until `process_relocations`.
  void evict(const child& target, const char* reason);

  /// Restarts the children that were lost or evicted since the last call.
  void process_relocations();

  void on_start_index_changed(const child& target, uint64_t previous_index);

private:
  using post_exit_action = child::post_exit_action;

  /// A lost or evicted instance for which the strategy has yet to be consulted.
  struct relocation {
    sequence::member key;
    fencing_token token;
    duration uptime;
    const char* reason = "";
  };

  /// Clears the state that belongs to the instance of `target`.
  void release_instance(child& target, duration uptime);

  void handle_requested_exit(child& target, post_exit_action action);
  void handle_root_exit(child& root, exit_kind kind);

  /// Returns false if the failed start is subject to the restart policy.
  bool try_handle_failed_start(child& target, exit_kind kind);

  void apply_restart_policy(child& target, exit_kind kind, duration uptime);

  /// Restarts `target` together with the siblings in `group`.
  void restart(child& target, std::vector<child*> group, duration delay);

  /// Opens the sequence that restarts `target` and `group`. Returns the member
  /// that starts first.
  child& open_restart_sequence(child& target, std::vector<child*> group);

  /// Leaves `target` finished or failed, or erases it, and triggers the
  /// `auto_shutdown` of its supervisor.
  void finish_without_restart(child& target, exit_kind kind);

  /// Stores `finished` for a child that finished by itself while it was about
  /// to be stopped, so that it does not run again.
  void store_early_finish(child& target, exit_kind kind);

  /// Stores an `auto_shutdown` of `supervisor` before its children stop.
  /// `trigger` is the significant child, or null if that was erased.
  void store_auto_shutdown(child& supervisor, child* trigger);

  /// Returns whether the end of `target` triggers an `auto_shutdown`. A sibling
  /// that was only stopped along with its supervisor has not ended.
  bool is_last_significant(const child& target) const;

  tree_effects& effects_;
  child_table& table_;
  pending_commands& commands_;
  sequencer& sequencer_;
  restart_policy& policy_;
  child_lifecycle& lifecycle_;
  std::vector<relocation> relocations_;
};

} // namespace swactor::supervision
