#pragma once

#include "coordination/etcd/dns_cache.hpp"
#include "coordination/etcd_endpoint.hpp"
#include "swactor/node_config.hpp"
#include "swactor/time.hpp"

#include <functional>
#include <map>
#include <memory>

namespace swactor::coordination::etcd {

/// Posts requests over HTTP or HTTPS on its own thread, and pools the
/// connections.
class http_client {
public:
  struct request {
    etcd_endpoint server;
    std::string path;
    std::map<std::string, std::string> headers;
    std::string body;
    /// Applies until the last byte of the response. A DNS lookup continues
    /// after the timeout, and serves later requests.
    duration timeout{};
  };

  struct response {
    /// Zero if there was no response. `body` is then the error text.
    unsigned status = 0;
    std::string body;
  };

  /// @param files See `security::make_etcd_client_context`. New connections use
  ///              the last contents that were valid.
  /// @param lookup Replaces the system's resolver if it is set.
  /// @throws error_exception if a file cannot be used.
  explicit http_client(const tls_config& files,
                       dns_cache::lookup_function lookup = {});

  /// Joins the thread, and drops all pending requests.
  ~http_client();

  /// Runs `work` on the client's thread.
  void post_task(std::function<void()> work);

  /// Starts to resolve the host of `server`, ahead of its first request.
  void prefetch_address(const etcd_endpoint& server);

  /// Must be called on the client's thread, and calls `done` once on that
  /// thread.
  void post_request(request message, std::function<void(response)> done);

private:
  struct state;
  class exchange;

  std::unique_ptr<state> state_;
};

} // namespace swactor::coordination::etcd
