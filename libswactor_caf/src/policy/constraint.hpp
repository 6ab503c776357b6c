#pragma once

#include "swactor/enum_names.hpp"
#include "swactor/policy/capabilities.hpp"

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace swactor::policy {

/// Returns zero for a resource that is not listed.
inline int64_t get_resource_amount(const resource_map& resources,
                                   std::string_view name) {
  auto found = resources.find(name);
  return found == resources.end() ? 0 : found->second;
}

/// A condition on a node's labels and resources: `gpu`, `zone != us-1`,
/// `zone in (eu-1, eu-2)` or `memory_mb >= 32000`.
struct constraint {
  enum class relation : uint8_t {
    present,
    equal,
    not_equal,
    in,
    not_in,
    less_equal,
    greater_equal,
    less,
    greater,
  };

  friend constexpr auto enum_names(relation) {
    return detail::make_enum_names("", "==", "!=", "in", "not in",
                                   "<=", ">=", "<", ">");
  }

  struct operand {
    std::string text;
    std::optional<long double> number;
  };

  std::string key;
  relation comparison = relation::present;
  std::vector<operand> values;

  /// @throws error_exception that describes the syntax error in `text`.
  static constraint parse(std::string_view text);

  /// A key may name a label, a resource or both, and either may meet the
  /// condition. `==` compares labels as text, so that version 1.10 is not 1.1.
  /// `in` is `==` for any of its values. `!=` and `not in` are their negations,
  /// and so hold if the key is missing. A resource of zero is not present.
  bool is_satisfied_by(const capabilities& node) const;
};

} // namespace swactor::policy
