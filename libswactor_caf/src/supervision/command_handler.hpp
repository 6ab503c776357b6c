#pragma once

#include "supervision/child_launcher.hpp"

#include <expected>

namespace swactor::supervision {

/// Validates and executes the commands of users and the edits of `spec_diff`.
/// `supervision_tree` documents the public members.
class command_handler {
public:
  command_handler(tree_effects& effects, child_table& table,
                  pending_commands& commands, sequencer& order,
                  const restart_policy& policy, child_lifecycle& lifecycle,
                  exit_handler& exits, child_launcher& launcher)
    : effects_(effects),
      table_(table),
      commands_(commands),
      sequencer_(order),
      policy_(policy),
      lifecycle_(lifecycle),
      exits_(exits),
      launcher_(launcher) {}

  child_id add_root(const child_spec& spec);
  void add_child(std::string_view supervisor, const child_spec& spec,
                 command_callback callback);
  void start_child(std::string_view name, command_callback callback);
  void stop_child(std::string_view name, command_callback callback);
  void remove_child(std::string_view name, command_callback callback);
  std::expected<void, util::error> kill_child(std::string_view name);
  std::string generate_name(child& pool, std::string_view suffix);

  void remove_siblings(const std::vector<child_id>& ids,
                       const command_callback& callback);
  void declare_child(child& supervisor, const child_spec& spec);
  void redefine_child(child& target, const child_spec& spec, bool is_changed);
  void move_to_end(child& target);

private:
  using post_exit_action = child::post_exit_action;

  /// Fails `callback` and returns null if no child has that name.
  child* find_or_reject(std::string_view name,
                        const command_callback& callback);

  /// Checks the state of `parent`, the quota and the names of `spec`.
  std::expected<void, util::error> check_addition(const child& parent,
                                                  const child_spec& spec);

  /// `callback` may be empty.
  void request_start(child& target, child::start_cause cause,
                     command_callback callback);

  /// Starts `target` after its earlier siblings, and retries a failed start.
  void request_ordered_start(child& target);

  /// Stops `target` at once, or as a member of `stop_sequence`.
  void request_stop(child& target, post_exit_action action,
                    command_callback callback,
                    sequence* stop_sequence = nullptr);

  /// Both bring a child in line with the changed options of its spec.
  void reconfigure_supervisor(child& supervisor);
  void reconfigure_leaf_child(child& target);

  tree_effects& effects_;
  child_table& table_;
  pending_commands& commands_;
  sequencer& sequencer_;
  const restart_policy& policy_;
  child_lifecycle& lifecycle_;
  exit_handler& exits_;
  child_launcher& launcher_;
};

} // namespace swactor::supervision
