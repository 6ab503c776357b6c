#include "security/descriptor_budget.hpp"

#include <sys/resource.h>

#include <algorithm>

namespace swactor::security {

descriptor_budget make_descriptor_budget(size_t process_limit) {
  // Covers what a node opens without any connection.
  constexpr size_t reserved_count = 32;
  constexpr size_t min_available_count = 16;
  size_t available_count =
    std::max(process_limit, reserved_count + min_available_count)
    - reserved_count;
  return {process_limit, available_count / 2, available_count / 8};
}

descriptor_budget get_descriptor_budget() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return make_descriptor_budget(limit.rlim_cur);
}

} // namespace swactor::security
