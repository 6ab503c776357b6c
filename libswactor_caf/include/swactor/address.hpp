#pragma once

#include "swactor/detail/fields.hpp"

#include <compare>
#include <cstdint>
#include <string>

namespace swactor {

/// A host name or IP address, and a TCP port.
struct address {
  std::string host;
  uint16_t port = 0;

  /// Parses `host:port` or `[ipv6]:port`.
  /// @throws std::exception that describes the error in `text`.
  static address parse(std::string_view text);

  /// Tells whether the host is `localhost`, in 127.0.0.0/8, or `::1`.
  bool is_loopback() const;

  /// Tells whether the host is `0.0.0.0` or `::`, to which no peer can connect.
  bool is_wildcard() const;

  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the implied 0 for null.
  auto operator<=>(const address&) const = default;

  SWACTOR_FIELDS(host, port)
};

std::string to_string(const address& value);

} // namespace swactor
