#pragma once

#include <cstddef>

namespace swactor::security {

/// How many file descriptors accepted connections may hold. The remainder is
/// for files, dialled connections and the program's own use.
struct descriptor_budget {
  /// The soft `RLIMIT_NOFILE` that the other members are derived from.
  size_t process_limit = 0;
  /// Admitted connections on all CAF ports of the process, apart from the two
  /// that each linked node has.
  size_t client_count = 0;
  /// Applies separately to the HTTP port, and to the unfinished handshakes of
  /// each CAF port.
  size_t pending_count = 0;
};

descriptor_budget make_descriptor_budget(size_t process_limit);

/// Returns the budget for the current `RLIMIT_NOFILE`.
descriptor_budget get_descriptor_budget();

} // namespace swactor::security
