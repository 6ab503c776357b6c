#pragma once

#include "coordination/ids.hpp"
#include "swactor/ids.hpp"
#include "swactor/policy/capabilities.hpp"
#include "swactor/time.hpp"
#include "util/error.hpp"

#include <expected>
#include <future>

namespace swactor::node_impl {

/// The name under which CAF's remote spawn returns a node's host. The spawn's
/// argument is that node's link actor.
inline constexpr const char* host_spawn_name = "swactor.host";

/// What `host_actor` accepts. See `worker::host_state` for the operations.
class host_inbox {
public:
  using result_promise = std::promise<std::expected<void, util::error>>;

  virtual ~host_inbox() = default;

  // -- from the coordination thread -------------------------------------------

  virtual void fence(coordination::lease_id id) = 0;
  virtual void drain() = 0;
  virtual void stop_all_children(time_point deadline) = 0;

  /// Quits once the last child has exited.
  virtual void shut_down() = 0;

  // -- from the registry ------------------------------------------------------

  /// The response to `registry_inbox::sync_names`.
  virtual void on_names_synced(uint32_t slot, fencing_token token) = 0;

  // -- from `node_control` ----------------------------------------------------

  virtual void set_capabilities(label_map labels, resource_map resources,
                                std::shared_ptr<result_promise> result) = 0;
};

} // namespace swactor::node_impl
