#pragma once

#include "supervision/command_handler.hpp"
#include "supervision/status_builder.hpp"
#include "supervision/tree_takeover.hpp"

#include <expected>

namespace swactor::supervision {

/// Supervision trees as a state machine: events and the time are its inputs,
/// and calls of `tree_effects` its outputs. It uses no actor, clock or socket.
/// It is a facade; each of its members depends only on those declared earlier.
///
/// Call `advance` after each batch of events, and at `get_next_deadline`.
/// Starts wait for that call, so that the exits of one batch share a restart.
class supervision_tree {
public:
  using callback = command_callback;
  using owner_kind = tree_owner;

  /// `seed` initialises the generator of the backoff jitter.
  supervision_tree(tree_effects& effects, const strategies& registry,
                   owner_kind owner, uint32_t seed);

  /// The members refer to each other.
  supervision_tree(supervision_tree&&) = delete;

  // -- commands; specs must have been validated -------------------------------

  /// Adds a root and starts it.
  /// @throws error_exception if one of its names is in use, if it exceeds the
  /// quota, or after `shut_down`.
  child_id add_root(const child_spec& root) {
    return command_handler_.add_root(root);
  }

  /// Completes once the child has started, is pending, or has failed to start.
  /// For replicas it completes at once.
  void add_child(std::string_view supervisor, const child_spec& spec,
                 callback on_done) {
    command_handler_.add_child(supervisor, spec, std::move(on_done));
  }

  void start_child(std::string_view name, callback on_done) {
    command_handler_.start_child(name, std::move(on_done));
  }

  /// Completes once the instance has exited.
  void stop_child(std::string_view name, callback on_done, time_point now) {
    lifecycle_.set_time(now);
    command_handler_.stop_child(name, std::move(on_done));
  }

  void remove_child(std::string_view name, callback on_done, time_point now) {
    lifecycle_.set_time(now);
    command_handler_.remove_child(name, std::move(on_done));
  }

  /// Makes a child fail.
  std::expected<void, util::error> kill_child(std::string_view name,
                                              time_point now) {
    lifecycle_.set_time(now);
    return command_handler_.kill_child(name);
  }

  /// Stops all roots permanently, in reverse order.
  void shut_down(stop_mode mode, time_point now);

  /// Returns a name for the next child of `pool` that is unused once `suffix`
  /// is appended.
  std::string generate_name(const child& pool, std::string_view suffix = {}) {
    return command_handler_.generate_name(table_[pool.id], suffix);
  }

  // -- events; those with a stale token are ignored ---------------------------

  void on_started(child_id id, fencing_token token, time_point now);
  void on_ready(child_id id, fencing_token token, time_point now);
  void on_stuck(child_id id, fencing_token token, time_point now);

  /// The state of the instance is destroyed, or its lease has expired.
  void on_exited(child_id id, fencing_token token, exit_kind kind,
                 std::string_view reason, time_point now);

  /// Restarts a child without charging a limit, such as to drain its node.
  /// Ignores a temporary child. Takes effect with the next `advance`.
  void evict_child(child_id id, const char* reason, time_point now);

  /// Limits the number of actors and tasks that are starting to `count`.
  void set_max_starts(size_t count) noexcept {
    launcher_.set_max_starts(count);
  }

  /// A pending child may fit on some node now.
  void retry_pending() noexcept {
    launcher_.request_pending_retry(true);
  }

  /// Like `retry_pending`, after an instance has released its resources. That
  /// happens once for each job, so the new pending reason of a placement class
  /// causes no `on_child_changed` for all its members.
  void retry_pending_after_release() noexcept {
    launcher_.request_pending_retry(false);
  }

  /// Performs all starts and stops that are due.
  void advance(time_point now);

  time_point get_next_deadline() const noexcept {
    return lifecycle_.get_timers().get_next_deadline();
  }

  // -- changing declared trees; see `spec_diff` -------------------------------

  /// Removes siblings, in reverse order if their strategy ties them. Calls
  /// `on_done` once for each.
  void remove_siblings(const std::vector<child_id>& ids,
                       const callback& on_done, time_point now) {
    lifecycle_.set_time(now);
    command_handler_.remove_siblings(ids, on_done);
  }

  /// Appends a declared child, which starts if its supervisor runs.
  void declare_child(child_id supervisor, const child_spec& spec) {
    command_handler_.declare_child(table_[supervisor], spec);
  }

  /// Replaces the spec of a child, and makes the child a declared one. If
  /// `is_changed`, restarts an actor or a task unless it was stopped manually.
  void redefine_child(child_id id, const child_spec& spec, bool is_changed,
                      time_point now) {
    lifecycle_.set_time(now);
    command_handler_.redefine_child(table_[id], spec, is_changed);
  }

  /// Makes a child the last of its siblings, and leaves it running.
  void move_to_end(child_id id) {
    command_handler_.move_to_end(table_[id]);
  }

  // -- takeover from an earlier leader: restore, adopt, then resume -----------

  /// Restores one stored child, without its children. Call for a supervisor
  /// before its children, and for siblings in ascending `start_index`.
  child_id restore_child(child_id parent, child_spec spec, uint64_t start_index,
                         bool is_declared, persisted_state stored_state,
                         std::string reason);

  /// Restores the stored counts of a restored child.
  void restore_counts(child_id id, uint32_t charged_restart_count,
                      uint32_t failure_count) {
    takeover_.restore_counts(table_[id], charged_restart_count, failure_count);
  }

  /// Makes `generate_name` continue after `name_count` or a larger number.
  void restore_name_count(child_id pool, uint64_t name_count);

  /// Applies the status of a restored child that a registry received `age` ago.
  /// Of several calls for one child, the most recent state wins.
  void restore_last_status(child_id id, const std::string* node,
                           const child_status& status,
                           const restart_state& state, duration age,
                           time_point now) {
    takeover_.restore_last_status(table_[id], node, status, state, age, now);
  }

  /// Adopts a live instance in its present state.
  void adopt_instance(child_id id, const start_result& placement,
                      generation current, child_state state, time_point now,
                      const instance_history& history = {}) {
    takeover_.adopt_instance(table_[id], placement, current, state, now,
                             history);
  }

  /// Treats all children that should run, and were not adopted, as lost.
  void resume(time_point now) {
    lifecycle_.set_time(now);
    takeover_.resume_children(table_.get_sentinel_root());
  }

  // -- queries ----------------------------------------------------------------

  const child* find_child(std::string_view name) const {
    return table_.find(name);
  }

  const child& get_child(child_id id) const {
    return table_[id];
  }

  /// Returns zero for a root.
  size_t get_depth(const child& target) const;

  child_status get_status(const child& target, time_point now) const {
    return build_child_status(table_, target, now);
  }

  tree_status get_status(time_point now) const {
    return build_tree_status(table_, now);
  }

  restart_state get_restart_state(const child& target, time_point now) const {
    return tree_takeover::get_restart_state(target, now);
  }

  /// Returns the usage of all children; zero unless the owner is a node.
  const quota_usage& get_quota_usage() const noexcept {
    return table_.get_quota_usage();
  }

  /// Returns an error if the owner is a node, and `added` exceeds its quota.
  std::expected<void, util::error> check_added_quota(const child_spec& added) {
    return table_.check_added_quota(added);
  }

  /// Returns whether the start of an ancestor is about to start `target`.
  bool restarts_with_supervisor(const child& target) const;

  /// Visits the actors and tasks for which `restarts_with_supervisor` may have
  /// changed with the state of `target`.
  template <class Visit>
  void for_each_inactive_descendant(const child& target,
                                    const Visit& visit) const {
    if (!target.supervisor || target.state == child_state::starting)
      return;
    table_.for_each_child(target, [&](const child& member) {
      if (!is_inactive(member.state))
        return;
      if (member.supervisor)
        for_each_inactive_descendant(member, visit);
      else
        visit(member);
    });
  }

  /// Returns whether no actor or task is running or scheduled.
  bool is_idle() const noexcept {
    return table_.get_active_count() == 0;
  }

  /// Returns whether no root is alive.
  bool has_ended() const noexcept {
    return table_.get_sentinel_root().supervisor->alive_count == 0;
  }

  /// Returns the number of unfinished sequences, commands and placements.
  size_t get_backlog_size() const noexcept {
    return sequencer_.get_sequence_count() + commands_.size()
           + table_.get_pending_queue().get_child_count();
  }

  /// Returns the first failure that no restart has repaired.
  const util::error& get_first_failure() const noexcept {
    return lifecycle_.get_first_failure();
  }

private:
  /// Sets the time. Returns null unless `token` is that of the live instance.
  child* begin_event(child_id id, fencing_token token, time_point now);

  /// Executes the due work of `sequencer_`, including the work that this adds.
  void process_due_work();
  void process_child(child& target);
  void process_sequence(sequence& current);
  void start_members(sequence& current, child_id previous_blocker);

  tree_effects& effects_;
  child_table table_;
  pending_commands commands_;
  sequencer sequencer_;
  restart_policy policy_;
  child_lifecycle lifecycle_;
  exit_handler exits_;
  child_launcher launcher_;
  tree_takeover takeover_;
  command_handler command_handler_;
};

} // namespace swactor::supervision
