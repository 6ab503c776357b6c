#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace swactor::fuzz {

/// A parser of the library, together with the code that consumes its result.
struct target {
  std::string_view name;
  /// Throws `util::error_exception` to reject `bytes`. Any other exception, or
  /// a crash, is a bug.
  void (*run)(std::string_view bytes);
  /// Valid inputs: the initial corpus.
  std::vector<std::string> seeds;
};

const std::vector<target>& get_targets();

} // namespace swactor::fuzz
