#include "util/assert.hpp"

#include <cstdio>
#include <cstdlib>

#include <unistd.h>

namespace swactor::util {

void fail_assertion(const char* condition, std::source_location location) {
  // The write blocks if standard error is a full pipe, and SIGALRM then ends
  // the process.
  alarm(1);
  dprintf(STDERR_FILENO, "%s:%u: invariant violated: %s\n",
          location.file_name(), location.line(), condition);
  std::abort();
}

} // namespace swactor::util
