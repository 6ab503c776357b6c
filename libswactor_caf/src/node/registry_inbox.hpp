#pragma once

#include "node/inbox_ref.hpp"
#include "protocol/messages.hpp"

namespace swactor::node_impl {

class host_inbox;

/// What `registry_actor` accepts, besides the CAF messages of the public API.
class registry_inbox {
public:
  virtual ~registry_inbox() = default;

  // -- from the coordination thread -------------------------------------------

  /// @param no_leader_reason Applies if `leader` is empty.
  virtual void set_leader(const std::string& leader,
                          const std::string& no_leader_reason) = 0;

  /// Fails all commands, and quits.
  virtual void shut_down() = 0;

  // -- from the link actor ----------------------------------------------------

  virtual void on_link_up(const std::string& node_name) = 0;
  virtual void on_link_down(const std::string& node_name) = 0;

  // -- from the host ----------------------------------------------------------

  /// Sends `on_names_synced` to `host` once the replica has all changes so far,
  /// or the attempt to get them has failed.
  virtual void sync_names(inbox_ref<host_inbox> host, uint32_t slot,
                          fencing_token token) = 0;

  // -- from the supervisor of the node-scoped trees ---------------------------

  /// @param entry Empty if `name` has been removed.
  virtual void
  publish_name(const std::string& name,
               const std::optional<protocol::name_entry>& entry) = 0;

  virtual void publish_event(const event& local_event) = 0;
};

} // namespace swactor::node_impl
