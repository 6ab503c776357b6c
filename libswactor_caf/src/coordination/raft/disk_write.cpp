#include "coordination/raft/disk_write.hpp"

#include "util/codec.hpp"

namespace swactor::coordination::raft {

size_t disk_write::get_record_count() const {
  return leading_records.size() + (base ? 1 : 0) + entries.size();
}

void disk_write::visit_records(const visitor& visit) const {
  for (const auto& bytes : leading_records)
    visit(bytes, {});
  if (base) {
    // `state` is the last field, so the last byte here is its size of zero.
    auto head =
      util::encode(record{snapshot{base->index, base->term, base->voters, {}}});
    head.pop_back();
    visit(head + util::encode(base->state.size()), base->state);
  }
  for (auto index = first_index; const auto& entry : entries)
    visit(util::encode(record{indexed_entry{index++, *entry}}), {});
}

std::vector<std::string> disk_write::encode_records() const {
  std::vector<std::string> records;
  visit_records([&records](std::string_view head, std::string_view body) {
    records.emplace_back(head).append(body);
  });
  return records;
}

disk_write make_log_replacement(const identity_record& owner,
                                const std::vector<cluster_id>& origins,
                                hard_state state, log_prefix content) {
  disk_write change{.replaces_log = true,
                    .leading_records = {util::encode(record{owner})},
                    .base = content.base,
                    .first_index = content.base->index + 1,
                    .entries = std::move(content.entries)};
  if (!origins.empty())
    change.leading_records.push_back(
      util::encode(record{recovery_history{origins}}));
  change.leading_records.push_back(util::encode(record{state}));
  return change;
}

} // namespace swactor::coordination::raft
