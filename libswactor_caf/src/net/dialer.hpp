#pragma once

#include "net/handshake_server.hpp"

#include <expected>

namespace swactor::net {

/// Why a dial failed.
struct dial_error {
  /// `info` if the peer is only unreachable.
  log_level level = log_level::warning;
  std::string text;
};

using dial_result = std::expected<std::shared_ptr<connection>, dial_error>;

/// Resolves, connects and performs the TLS handshake without blocking the
/// caller. It is thread-safe.
class dialer {
public:
  using completion = std::function<void(dial_result)>;

  /// @param timeout Applies to the connect and to the handshake separately.
  dialer(handshake_server& handshakes, duration timeout);

  dialer(const dialer&) = delete;
  dialer& operator=(const dialer&) = delete;

  ~dialer() {
    close();
  }

  /// Calls `on_complete` once, on any thread, unless `close` is called first.
  void dial(const address& endpoint, completion on_complete);

  /// Stops using `handshakes`, and waits for a completion that is running.
  void close();

  duration get_timeout() const noexcept {
    return timeout_;
  }

private:
  struct state;

  std::shared_ptr<state> state_;
  duration timeout_;
};

} // namespace swactor::net
