#pragma once

#include "swactor/node_config.hpp"
#include "util/error.hpp"

#include <expected>

namespace swactor::security {

enum class tls_role : uint8_t {
  /// Only initiates connections, as an operator does.
  client,
  /// Also accepts connections.
  node,
};

/// Verifies `files` as a peer with the same CA would. The error names the file
/// that is missing, unreadable, mismatched, expired, not yet valid or from an
/// untrusted issuer.
std::expected<void, util::error> check_tls(const tls_config& files,
                                           tls_role role);

} // namespace swactor::security
