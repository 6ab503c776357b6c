#include "protocol/name_entry.hpp"

#include <algorithm>
#include <unordered_map>

namespace swactor::protocol {

std::vector<child_status>
sort_in_tree_order(const std::vector<const name_entry*>& entries) {
  // The sort keys are copied out, since the entries are scattered in memory.
  struct sibling {
    name_entry::source origin;
    uint64_t start_index;
    const child_status* status;
  };
  std::unordered_map<std::string_view, std::vector<sibling>> by_supervisor;
  for (const auto* entry : entries)
    if (entry->origin != name_entry::source::claim)
      by_supervisor[entry->status.supervisor].push_back(
        {entry->origin, entry->start_index, &entry->status});
  std::vector<child_status> result;
  result.reserve(entries.size());
  std::vector<const child_status*> stack;
  auto push_children = [&](std::string_view supervisor) {
    auto siblings = by_supervisor.extract(supervisor);
    if (!siblings)
      return;
    std::ranges::sort(siblings.mapped(), std::greater{}, [](const auto& item) {
      return std::tie(item.origin, item.start_index, item.status->name);
    });
    for (const auto& item : siblings.mapped())
      stack.push_back(item.status);
  };
  for (push_children(""); !stack.empty();) {
    const auto& next = result.emplace_back(*stack.back());
    stack.pop_back();
    if (next.is_supervisor())
      push_children(next.name);
  }
  return result;
}

} // namespace swactor::protocol
