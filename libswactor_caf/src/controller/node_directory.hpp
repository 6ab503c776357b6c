#pragma once

#include "controller/store.hpp"
#include "coordination/coordinator.hpp"
#include "swactor/policy/capabilities.hpp"

#include <functional>

namespace swactor::controller {

/// The nodes that have joined and have not been forgotten. The directory is
/// stored, so that a new leader knows the nodes that are down.
class node_directory {
public:
  /// Beyond this count, `evict_excess` forgets nodes that are down.
  static constexpr size_t max_node_count = 1024;

  using records = std::map<std::string, store::node_record>;

  node_directory() = default;

  explicit node_directory(records stored);

  const records& get_records() const noexcept {
    return records_;
  }

  /// Records a node, and appends to `changes` if the record has changed.
  /// @param offered Null keeps the recorded capabilities.
  void record_node(const coordination::member& node,
                   const capabilities* offered, store::change_list& changes);

  /// Returns whether `name` was recorded.
  bool forget_node(const std::string& name, store::change_list& changes);

  /// Forgets the earliest recorded nodes that are down, until at most
  /// `max_node_count` are left or none is down.
  void evict_excess(const std::function<bool(const std::string&)>& is_down,
                    store::change_list& changes);

private:
  records records_;
  uint64_t last_serial_ = 0;
};

} // namespace swactor::controller
