#include "controller/node_directory.hpp"

#include "coordination/coordinator.hpp"
#include "util/codec.hpp"

namespace swactor::controller {

node_directory::node_directory(records stored) : records_(std::move(stored)) {
  for (const auto& [name, record] : records_)
    last_serial_ = std::max(last_serial_, record.serial);
}

void node_directory::record_node(const coordination::member& node,
                                 const capabilities* offered,
                                 store::change_list& changes) {
  auto [entry, is_new] = records_.try_emplace(node.name);
  auto& record = entry->second;
  auto previous = util::encode(record);
  if (is_new)
    record.serial = ++last_serial_;
  record.address = node.address;
  if (offered != nullptr)
    record.capabilities = *offered;
  if (util::encode(record) != previous)
    changes.push_back(store::set_node(node.name, record));
}

bool node_directory::forget_node(const std::string& name,
                                 store::change_list& changes) {
  auto found = records_.find(name);
  if (found == records_.end())
    return false;
  changes.push_back(store::set_node(name, std::nullopt));
  records_.erase(found);
  return true;
}

void node_directory::evict_excess(
  const std::function<bool(const std::string&)>& is_down,
  store::change_list& changes) {
  while (records_.size() > max_node_count) {
    const records::value_type* oldest = nullptr;
    for (const auto& entry : records_)
      if (is_down(entry.first)
          && (oldest == nullptr || entry.second.serial < oldest->second.serial))
        oldest = &entry;
    if (oldest == nullptr)
      return;
    forget_node(oldest->first, changes);
  }
}

} // namespace swactor::controller
