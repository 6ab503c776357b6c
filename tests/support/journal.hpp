#pragma once

// Parses and checks the file that children of type `journal` write.

#include <catch2/catch.hpp>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <utility>

namespace swactor::test {

/// A line of the journal.
struct journal_record {
  /// `start`, `tick` or `stop`.
  std::string event;
  std::string child;
  std::string node;
  uint64_t token = 0;
};

inline std::vector<journal_record>
parse_journal(const std::filesystem::path& path) {
  std::vector<journal_record> records;
  std::ifstream file{path};
  // A last line without a newline is still being written.
  for (std::string line; std::getline(file, line) && !file.eof();) {
    std::istringstream fields{line};
    auto& record = records.emplace_back();
    if (uint64_t time = 0; !(fields >> time >> record.event >> record.child
                             >> record.node >> record.token))
      FAIL("the journal has a malformed line: " << line);
  }
  return records;
}

/// Returns whether no instance wrote a record after a later instance of the
/// same child had started.
inline bool are_instances_disjoint(const std::vector<journal_record>& records) {
  std::map<std::string, uint64_t> latest_tokens;
  return std::ranges::all_of(records, [&](const journal_record& record) {
    auto previous = std::exchange(latest_tokens[record.child], record.token);
    return record.event == "start" ? record.token > previous
                                   : record.token == previous;
  });
}

} // namespace swactor::test
