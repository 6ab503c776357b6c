#pragma once

#include "security/access_policy.hpp"
#include "swactor/node_config.hpp"

#include <functional>
#include <memory>

namespace swactor::http {

struct request {
  std::string path;
  /// The percent-decoded query string.
  std::string query;
  /// Set for a TLS request without an admitted client certificate.
  bool is_anonymous = false;
};

struct response {
  unsigned status = 200;
  std::string_view content_type = "text/plain; charset=utf-8";
  /// Many responses may share one body.
  std::shared_ptr<const std::string> body{};
  /// The value of the `Age` header.
  duration age{};

  static response make_text(unsigned status, std::string_view line);
};

/// Sends the response to one request. Any thread may call it, once.
using responder = std::function<void(response)>;

/// A read-only HTTP server on a thread of its own. A connection carries one
/// request.
class server {
public:
  /// Runs on the server's thread, so it must not block.
  using handler = std::function<void(const request&, const responder&)>;

  /// At this limit a new connection evicts the oldest, so that idle connections
  /// cannot lock out clients. A low `RLIMIT_NOFILE` reduces the limit.
  static constexpr size_t max_connections = 128;
  static constexpr uint32_t max_request_size = 8192;
  /// The time limit for the TLS handshake and the request.
  static constexpr duration request_timeout = std::chrono::seconds{5};
  /// The time limit for producing and sending the response.
  static constexpr duration response_timeout = std::chrono::seconds{30};

  /// Listens on `endpoint`. With `tls`, a client certificate is optional, but
  /// must be from that CA. The `Host` header must be an IP address,
  /// `localhost`, one of `host_names`, or a name in the server's certificate.
  /// @throws error_exception if listening fails or the TLS files are invalid.
  server(const address& endpoint, const std::optional<tls_config>& tls,
         std::vector<std::string> host_names);

  /// @pre All responders have been destroyed.
  ~server();

  /// @param policy Admits and tracks the clients that have a certificate.
  void start(handler request_handler,
             std::shared_ptr<security::access_policy> policy);

  /// Returns once the handler is no longer called.
  void stop();

private:
  class listener;
  class connection;

  std::unique_ptr<listener> listener_;
};

} // namespace swactor::http
