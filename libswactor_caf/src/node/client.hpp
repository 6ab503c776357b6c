#pragma once

#include "protocol/messages.hpp"

#include <caf/actor_control_block.hpp>

namespace swactor::node_impl {

/// A connection to a node from outside its cluster, as used by `swactorctl`.
/// The connection uses TLS if `init` was given TLS files.
class client {
public:
  /// @throws error_exception with `errc::unreachable`.
  client(caf::actor_system& system, const address& node_address,
         duration timeout);

  /// Fails with `errc::unreachable` if the connection is lost or `timeout`
  /// expires. Callable repeatedly and from any thread.
  template <class Request>
  protocol::result_of<Request> execute(const Request& request,
                                       duration timeout) const {
    return protocol::to_typed_result<Request>(send_command(request, timeout));
  }

private:
  protocol::command_result send_command(const protocol::command& command,
                                        duration timeout) const;

  caf::actor_system& system_;
  address address_;
  /// Forwards requests to the node's link actor.
  caf::strong_actor_ptr relay_;
};

} // namespace swactor::node_impl
