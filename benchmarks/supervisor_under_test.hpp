#pragma once

#include "client.hpp"
#include "swactor/local.hpp"

namespace swactor::bench {

/// A supervisor under test, whose children are `worker`s of one client.
struct supervisor_under_test {
  /// On an exit message, it stops its children and then exits.
  handle actor;
  /// Adds a child. The response is a string.
  caf::message add_request;
  std::shared_ptr<void> owner{};
};

enum class supervisor_kind : uint8_t {
  one_for_one,
  one_for_all,
  rest_for_one,
  pool
};

using supervisor_factory = supervisor_under_test (*)(client& self,
                                                     supervisor_kind kind,
                                                     size_t child_count);

/// Returns a supervisor with no backoff, whose intensity is never reached.
supervisor_spec make_unlimited_supervisor(std::string name);

supervisor_under_test make_supervisor(client& self, supervisor_kind kind,
                                      size_t child_count);

/// Returns a supervisor on bare CAF. It spawns, monitors and respawns in the
/// same order as the library, and also waits for each start and termination,
/// but has no policy, names or events.
supervisor_under_test make_baseline_supervisor(client& self,
                                               supervisor_kind kind,
                                               size_t child_count);

/// Measures `size` requests to a `worker` through a ref, and through its plain
/// handle.
results compare_handles(caf::actor_system& system, size_t size,
                        const control& names, std::string_view name);

} // namespace swactor::bench
