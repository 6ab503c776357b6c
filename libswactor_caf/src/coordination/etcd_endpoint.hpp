#pragma once

#include "swactor/address.hpp"

namespace swactor::coordination {

/// The client URL of one member of etcd.
struct etcd_endpoint {
  address server;
  bool uses_tls = false;

  /// Reads `http://HOST:PORT` or `https://HOST:PORT`.
  /// @throws error_exception whose message omits every part of `url` that may
  /// be a secret.
  static etcd_endpoint parse(std::string_view url);
};

std::string to_string(const etcd_endpoint& value);

} // namespace swactor::coordination
