#pragma once

#include "net/dialer.hpp"
#include "node/node_context.hpp"

namespace swactor::node_impl {

/// Spawns the actors of `node`, and enters them in `node->actors`.
/// @throws std::system_error if a thread cannot be created.
void start_actors(const std::shared_ptr<node_context>& node,
                  std::shared_ptr<net::dialer> dialer);

/// Tells the actors of `node` to quit, and releases all actor and peer handles.
void stop_actors(node_context& node);

} // namespace swactor::node_impl
