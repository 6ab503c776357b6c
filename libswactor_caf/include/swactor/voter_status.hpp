#pragma once

#include "swactor/address.hpp"

namespace swactor {

/// A node that votes in elections.
struct voter_status {
  std::string name;
  swactor::address address;
  /// Whether this node is connected to the voter, and the voter still has its
  /// log.
  bool reachable = false;

  SWACTOR_FIELDS(name, address, reachable)
};

} // namespace swactor
