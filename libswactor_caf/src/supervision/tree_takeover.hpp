#pragma once

#include "supervision/child_launcher.hpp"
#include "supervision/history.hpp"

namespace swactor::supervision {

/// Rebuilds the trees of an earlier leader from the store, the registries and
/// the surviving instances. `supervision_tree` documents the public members.
class tree_takeover {
public:
  tree_takeover(tree_effects& effects, child_table& table, sequencer& order,
                const restart_policy& policy, child_lifecycle& lifecycle,
                exit_handler& exits, child_launcher& launcher)
    : effects_(effects),
      table_(table),
      sequencer_(order),
      policy_(policy),
      lifecycle_(lifecycle),
      exits_(exits),
      launcher_(launcher) {}

  /// The inverse of `restore_last_status`.
  static restart_state get_restart_state(const child& target, time_point now);

  child& restore_child(child& parent, child_spec spec, uint64_t start_index,
                       bool is_declared, persisted_state stored_state,
                       std::string_view reason);

  void restore_counts(child& target, uint32_t counted_restart_count,
                      uint32_t failure_count);

  void restore_last_status(child& target, const std::string* node,
                           const child_status& status,
                           const restart_state& state, duration age,
                           time_point now);

  void adopt_instance(child& target, const start_result& placement,
                      generation current, child_state state, time_point now,
                      const instance_history& history);

  /// Resumes the adopted children of `supervisor`, and schedules the others.
  void resume_children(child& supervisor);

private:
  /// Continues the start or the stop that an adopted child was in.
  void resume_adopted_child(child& survivor, sequence* boot);

  /// Returns whether a child that was not adopted has to be treated as lost.
  bool is_presumed_lost(const child& target) const;

  tree_effects& effects_;
  child_table& table_;
  sequencer& sequencer_;
  const restart_policy& policy_;
  child_lifecycle& lifecycle_;
  exit_handler& exits_;
  child_launcher& launcher_;
};

} // namespace swactor::supervision
