#pragma once

#include "swactor/node_config.hpp"
#include "swactor/node_control.hpp"

namespace swactor::http {

/// Fails if `config.http` is not loopback, without TLS or `insecure`.
caf::error check(const node_config& config);

/// Serves a node's dashboard, metrics and health checks, on threads of its own.
/// Declare it after the actor system.
class monitor {
public:
  /// Opens the port `config.http`, so that a busy one is known before the node
  /// starts any child.
  static caf::expected<monitor> open(const node_config& config);

  monitor(monitor&&) noexcept;
  monitor& operator=(monitor&&) noexcept;
  ~monitor();

  /// Starts to answer requests. Call it once.
  void serve(node_control node);

  /// Returns the URL of the dashboard.
  const std::string& url() const noexcept;

private:
  struct impl;

  explicit monitor(std::unique_ptr<impl> made);

  std::unique_ptr<impl> impl_;
};

} // namespace swactor::http
