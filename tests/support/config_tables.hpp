#pragma once

// Fragments of the TOML config of a node.

#include <format>
#include <string>
#include <string_view>

namespace swactor::test {

/// Returns a `[[supervisor]]` table.
inline std::string make_tree_table(std::string_view name,
                                   std::string_view keys = {}) {
  return std::format("[[supervisor]]\nname = '{}'\n{}\n", name, keys);
}

/// Returns the table of a child that writes to the journal and echoes strings.
inline std::string make_journal_table(std::string_view name,
                                      std::string_view keys = {},
                                      std::string_view args = {}) {
  return std::format(
    "[[supervisor.child]]\nname = '{}'\ntype = 'journal'\nargs = {{ path = "
    "'journal', every = '50ms'{} }}\n{}\n",
    name, args, keys);
}

inline constexpr std::string_view gpu_label = "labels = { gpu = 'a100' }";
inline constexpr std::string_view gpu_requirement = "requires = ['gpu']";

} // namespace swactor::test
