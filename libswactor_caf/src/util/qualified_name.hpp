#pragma once

#include <string_view>

namespace swactor::util {

/// A view of `name` or `name@node`. The second form belongs to a tree with
/// `scope = "node"`.
struct qualified_name {
  /// Splits at the first `@`, which neither a child's nor a node's name has.
  constexpr explicit qualified_name(std::string_view text)
    : name(text.substr(0, text.find('@'))), suffix(text.substr(name.size())) {}

  constexpr bool has_node() const noexcept {
    return !suffix.empty();
  }

  /// Returns "" without a node.
  constexpr std::string_view get_node() const {
    return suffix.substr(has_node() ? 1 : 0);
  }

  std::string_view name;
  /// `@node`, or empty.
  std::string_view suffix;
};

} // namespace swactor::util
