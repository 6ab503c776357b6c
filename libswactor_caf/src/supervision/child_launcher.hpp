#pragma once

#include "supervision/exit_handler.hpp"

#include <set>

namespace swactor::supervision {

/// Starts the children that are due, within the limit on concurrent starts, and
/// retries the children that fit on no node.
class child_launcher {
public:
  child_launcher(tree_effects& effects, child_table& table,
                 pending_commands& commands, sequencer& order,
                 restart_policy& policy, child_lifecycle& lifecycle,
                 exit_handler& exits)
    : effects_(effects),
      table_(table),
      commands_(commands),
      sequencer_(order),
      policy_(policy),
      lifecycle_(lifecycle),
      exits_(exits) {}

  /// Starts `target`, or sets a timer for the end of its backoff delay.
  void launch_after_backoff(child& target);

  /// Creates the strategy of `supervisor`, and in a program resets its children
  /// to those of the spec. On an error, fails `supervisor` and returns false.
  bool try_prepare_supervisor(child& supervisor);

  /// Opens the sequence that starts the children of `supervisor`.
  sequence& open_boot_sequence(child& supervisor);

  /// Schedules a child that has no instance, in `boot` unless that is null.
  void schedule_boot(child& target, child::start_cause cause, sequence* boot);

  /// Completes the start of a supervisor whose boot sequence has ended.
  void complete_boot(child& supervisor);

  /// Retries `target` once the limit on concurrent starts allows it.
  void defer_start(const child& target) {
    deferred_starts_.insert(target.get_member_key());
  }

  /// Retries the pending children if that was requested, or else one deferred
  /// start. Returns false if there is no such work, or the limit forbids it.
  bool retry_next();

  void request_pending_retry(bool reports_reasons) noexcept {
    needs_pending_retry_ = true;
    needs_reason_flush_ = needs_reason_flush_ || reports_reasons;
  }

  void set_max_starts(size_t count) noexcept {
    max_start_count_ = count;
  }

private:
  bool is_at_start_limit() const noexcept {
    return table_.get_starting_count() >= max_start_count_;
  }

  void launch(child& target);
  void launch_supervisor(child& supervisor);
  void mark_pending(child& target, const start_result& result);
  void retry_child(child& target);
  void retry_pending_children();

  /// Replaces the children of `supervisor` by those of its spec.
  std::expected<void, util::error> recreate_children(child& supervisor);

  /// Clears the stored states and the counts of the children of `supervisor`.
  void reset_children(child& supervisor);

  tree_effects& effects_;
  child_table& table_;
  pending_commands& commands_;
  sequencer& sequencer_;
  restart_policy& policy_;
  child_lifecycle& lifecycle_;
  exit_handler& exits_;
  std::set<sequence::member> deferred_starts_;
  size_t max_start_count_ = SIZE_MAX;
  bool needs_pending_retry_ = false;
  /// Whether the next complete retry reports the changed pending reasons.
  bool needs_reason_flush_ = false;
};

} // namespace swactor::supervision
