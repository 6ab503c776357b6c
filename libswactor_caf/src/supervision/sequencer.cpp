#include "supervision/sequencer.hpp"

#include "util/assert.hpp"

#include <algorithm>

namespace swactor::supervision {

sequence& sequencer::open(child& supervisor) {
  auto& created = sequences_.emplace_front();
  created.position = sequences_.begin();
  created.supervisor = supervisor.id;
  supervisor.supervisor->latest_sequence = &created;
  mark_due(created);
  return created;
}

void sequencer::append(sequence& destination, child& target) {
  SWACTOR_ASSERT(destination.supervisor == target.parent);
  if (target.sequence == nullptr) {
    target.sequence = &destination;
    destination.members.push_back(target.get_member_key());
  } else if (target.sequence != &destination) {
    merge(destination, *target.sequence);
  }
}

void sequencer::merge(sequence& destination, sequence& source) {
  SWACTOR_ASSERT(destination.supervisor == source.supervisor);
  if (source.blocker != no_child)
    notify_waiting_members(source);
  for (size_t i = 0; i < source.members.size(); ++i) {
    if (auto* member = find_member(source, i)) {
      member->sequence = &destination;
      destination.members.push_back(source.members[i]);
      // The member must not start before its predecessors in `destination`.
      if (member->state == child_state::pending)
        table_.set_state(*member, child_state::restarting);
    }
  }
  if (auto*& boot = table_[destination.supervisor].supervisor->boot_sequence;
      boot == &source)
    boot = &destination;
  cancel(source);
}

void sequencer::close(sequence& current) {
  if (!std::ranges::is_sorted(current.members))
    std::ranges::stable_sort(current.members);
  current.stop_cursor = current.members.size();
}

void sequencer::insert(sequence& destination, child& target) {
  SWACTOR_ASSERT(destination.supervisor == target.parent);
  auto& members = destination.members;
  auto key = target.get_member_key();
  auto position = std::ranges::lower_bound(members, key);
  auto index = static_cast<size_t>(position - members.begin());
  if (position == members.end() || *position != key) {
    members.insert(position, key);
    destination.stop_cursor += index < destination.stop_cursor ? 1 : 0;
  }
  target.sequence = &destination;
  destination.start_cursor = std::min(destination.start_cursor, index);
  if (destination.blocker != no_child
      && table_[destination.blocker].start_index < target.start_index)
    commands_.acknowledge_start(target);
}

void sequencer::remove(child& target) {
  if (auto* previous = std::exchange(target.sequence, nullptr))
    mark_due(*previous);
}

void sequencer::cancel(sequence& current) {
  SWACTOR_ASSERT(!current.is_cancelled());
  for (size_t i = 0; i < current.members.size(); ++i)
    if (auto* member = find_member(current, i))
      member->sequence = nullptr;
  auto& supervisor = *table_[current.supervisor].supervisor;
  for (auto** slot : {&supervisor.boot_sequence, &supervisor.latest_sequence})
    if (*slot == &current)
      *slot = nullptr;
  current.supervisor = no_child;
  // `due_sequences_` may point to it, so only `pop_due_sequence` frees it.
  mark_due(current);
}

void sequencer::mark_due(child& target) {
  if (target.sequence != nullptr)
    mark_due(*target.sequence);
  if (target.sequence == nullptr || target.supervisor)
    due_children_.push_back(target.id);
}

void sequencer::mark_due(sequence& current) {
  if (!std::exchange(current.is_due, true))
    due_sequences_.push_back(&current);
}

sequence* sequencer::pop_due_sequence() {
  while (due_sequence_cursor_ < due_sequences_.size()) {
    auto* current = due_sequences_[due_sequence_cursor_++];
    if (!current->is_cancelled()) {
      current->is_due = false;
      return current;
    }
    sequences_.erase(current->position);
  }
  due_sequences_.clear();
  due_sequence_cursor_ = 0;
  return nullptr;
}

child* sequencer::pop_due_child() {
  if (due_child_cursor_ < due_children_.size())
    return &table_[due_children_[due_child_cursor_++]];
  due_children_.clear();
  due_child_cursor_ = 0;
  return nullptr;
}

child* sequencer::find_next_stop(sequence& current) {
  SWACTOR_ASSERT(current.stop_cursor <= current.members.size());
  for (; current.stop_cursor > 0; --current.stop_cursor) {
    auto* member = find_member(current, current.stop_cursor - 1);
    if (member != nullptr && !member->is_stuck
        && member->next_action != child::post_exit_action::none)
      return member;
  }
  return nullptr;
}

child* sequencer::find_next_start(sequence& current) {
  for (; current.start_cursor < current.members.size();
       ++current.start_cursor) {
    if (auto* member = find_member(current, current.start_cursor))
      return member;
  }
  return nullptr;
}

bool sequencer::is_blocked(const child& target) {
  if (target.state == child_state::starting && target.supervisor) {
    const auto* boot = target.supervisor->boot_sequence;
    return boot != nullptr && boot->blocker != no_child;
  }
  return target.state == child_state::pending;
}

void sequencer::on_blocked(sequence& current) {
  for (auto i = current.start_cursor; i < current.members.size(); ++i)
    if (auto* member = find_member(current, i))
      commands_.acknowledge_start(*member);
  // A supervisor that cannot finish starting is pending for its own supervisor.
  if (auto& supervisor = table_[current.supervisor]; is_blocked(supervisor)) {
    commands_.acknowledge_start(supervisor);
    mark_due(supervisor);
  }
}

void sequencer::notify_waiting_members(const sequence& current) {
  for (auto i = current.start_cursor; i < current.members.size(); ++i)
    if (const auto* member = find_member(current, i))
      effects_.on_child_changed(*member);
  if (current.supervisor != table_.get_sentinel_root().id)
    effects_.on_child_changed(table_[current.supervisor]);
}

bool sequencer::complete(sequence& current) {
  bool is_boot =
    table_[current.supervisor].supervisor->boot_sequence == &current;
  current.members.clear();
  cancel(current);
  return is_boot;
}

child* sequencer::find_member(const sequence& current, size_t index) {
  auto [start_index, id] = current.members[index];
  auto& member = table_[id];
  return member.start_index == start_index && member.sequence == &current
           ? &member
           : nullptr;
}

} // namespace swactor::supervision
