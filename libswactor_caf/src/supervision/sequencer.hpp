#pragma once

#include "supervision/child_table.hpp"
#include "supervision/pending_commands.hpp"

#include <list>
#include <vector>

namespace swactor::supervision {

/// Determines the order of starts and stops, and performs none of them. Other
/// classes set the intended transition of a child and call `mark_due`; then
/// `supervision_tree::advance` takes the due work and executes its next step.
class sequencer {
public:
  sequencer(tree_effects& effects, child_table& table,
            pending_commands& commands)
    : effects_(effects), table_(table), commands_(commands) {}

  // -- building sequences -----------------------------------------------------

  /// Creates an empty, due sequence, as the latest one of `supervisor`.
  sequence& open(child& supervisor);

  /// Appends `target`, with all members of its present sequence. Call `close`
  /// after the last one.
  void append(sequence& destination, child& target);

  /// Moves all members to `destination`, and cancels `source`.
  void merge(sequence& destination, sequence& source);

  /// Sorts the appended members, and begins the stop phase.
  static void close(sequence& current);

  /// Inserts `target` in start order into a sequence that may be in progress.
  void insert(sequence& destination, child& target);

  /// Takes `target` out of its sequence, if any, which then proceeds.
  void remove(child& target);

  void cancel(sequence& current);

  // -- due work ---------------------------------------------------------------

  /// Queues the sequence of `target`, and `target` itself if it has no sequence
  /// or is a supervisor.
  void mark_due(child& target);

  /// Both return null if no work of their kind is due.
  sequence* pop_due_sequence();
  child* pop_due_child();

  // -- running a sequence -----------------------------------------------------

  /// Returns the last member that has yet to stop, or null.
  child* find_next_stop(sequence& current);

  /// Returns the first member that has yet to start, or null.
  child* find_next_start(sequence& current);

  /// Returns whether `target` is pending, or is a supervisor whose start waits
  /// for a pending descendant.
  static bool is_blocked(const child& target);

  /// Acknowledges the starts that wait for the new `current.blocker`.
  void on_blocked(sequence& current);

  /// Reports a change for all children whose status shows `current.blocker`.
  void notify_waiting_members(const sequence& current);

  /// Ends `current`. Returns whether it was its supervisor's boot sequence.
  bool complete(sequence& current);

  size_t get_sequence_count() const noexcept {
    return sequences_.size();
  }

private:
  void mark_due(sequence& current);

  /// Returns null if the member at `index` has left `current`.
  child* find_member(const sequence& current, size_t index);

  tree_effects& effects_;
  child_table& table_;
  pending_commands& commands_;
  std::list<sequence> sequences_;
  /// FIFO queues; the entries before each cursor have been popped.
  std::vector<sequence*> due_sequences_;
  std::vector<child_id> due_children_;
  size_t due_sequence_cursor_ = 0;
  size_t due_child_cursor_ = 0;
};

} // namespace swactor::supervision
