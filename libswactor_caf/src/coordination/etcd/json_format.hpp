#pragma once

// Requests and responses in the format of etcd's JSON gateway.

#include "coordination/etcd/client.hpp"

namespace swactor::coordination::etcd {

struct json_request {
  std::string path;
  std::string body;
};

struct json_response {
  response content;
  /// The token that a login returns.
  std::string token{};
  /// Whether a new login may resolve the error.
  bool needs_login = false;
  /// Whether a login failed only because authentication is disabled.
  bool is_auth_disabled = false;
};

json_request format_request(const request& message);

/// @throws error_exception if `user` or `password` is not UTF-8.
json_request format_login(const std::string& user, const std::string& password);

/// Accepts any `body`, and returns an error for a body that is not from etcd.
json_response parse_response(unsigned status, std::string_view body);

} // namespace swactor::coordination::etcd
