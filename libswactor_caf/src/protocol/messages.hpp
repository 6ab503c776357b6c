#pragma once

// All messages between the leader and the nodes.

#include "protocol/host_messages.hpp"
#include "protocol/registry_messages.hpp"

namespace swactor::protocol {

/// Nodes refuse each other unless this is equal. Increment it with any change
/// to a message in `protocol/`, `coordination/` or `net/`.
inline constexpr uint32_t protocol_version = 3;

} // namespace swactor::protocol
