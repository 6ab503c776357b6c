#include "supervision/pending_queue.hpp"

#include <queue>
#include <utility>

namespace swactor::supervision {

bool pending_queue::insert(sequence::member entry, uint64_t class_id,
                           std::string_view reason) {
  if (entry.id >= class_by_child_.size())
    class_by_child_.resize(size_t{entry.id} + 1);
  auto*& current = class_by_child_[entry.id];
  bool is_changed = current == nullptr || current->reason != reason;
  if (current == nullptr || current->id != class_id) {
    erase(entry);
    current = &classes_.try_emplace(class_id, class_id).first->second;
    current->members.insert(current->members.end(), entry);
    ++child_count_;
  }
  if (current->reason != reason) {
    current->reason = reason;
    current->has_new_reason = current->members.size() > 1;
  }
  return is_changed;
}

void pending_queue::erase(sequence::member entry) {
  if (entry.id >= class_by_child_.size())
    return;
  auto* previous = std::exchange(class_by_child_[entry.id], nullptr);
  if (previous == nullptr)
    return;
  previous->members.erase(entry);
  --child_count_;
  if (auto class_id = previous->id; previous->members.empty())
    classes_.erase(class_id);
}

bool pending_queue::retry(const std::function<bool(child_id)>& attempt) {
  using class_head = std::pair<sequence::member, uint64_t>;
  std::priority_queue<class_head, std::vector<class_head>, std::greater<>>
    heads;
  for (const auto& [class_id, candidate] : classes_)
    heads.emplace(*candidate.members.begin(), class_id);
  while (!heads.empty()) {
    auto [entry, class_id] = heads.top();
    heads.pop();
    if (!attempt(entry.id))
      return false;
    if (auto found = classes_.find(class_id);
        found != classes_.end() && class_by_child_[entry.id] != &found->second)
      heads.emplace(*found->second.members.begin(), class_id);
  }
  return true;
}

void pending_queue::flush_reason_changes(
  const std::function<void(child_id)>& visit) {
  for (auto& [class_id, candidate] : classes_)
    if (std::exchange(candidate.has_new_reason, false))
      for (const auto& entry : candidate.members)
        visit(entry.id);
}

} // namespace swactor::supervision
