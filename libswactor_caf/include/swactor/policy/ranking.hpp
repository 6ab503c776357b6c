#pragma once

#include "swactor/policy/capabilities.hpp"

#include <functional>

namespace swactor {

/// A node as placement sees it.
struct node_offer {
  std::string name;
  swactor::capabilities capabilities;
  /// The resources that its children reserve.
  resource_map reserved;
  /// The number of supervised actors and tasks on the node.
  uint32_t load = 0;
};

/// Scores a node that fits a child; the highest score wins. The score ranks
/// after `spread` and `prefers`, and before the load. The function runs on the
/// leader and must not block. If it throws, the node gets the lowest score.
using node_ranking =
  std::function<double(std::string_view child, const node_offer& node)>;

} // namespace swactor
