#pragma once

#include "swactor/address.hpp"
#include "swactor/time.hpp"

#include <optional>
#include <utility>

namespace swactor::net {

/// Owns a TCP socket until CAF takes it over. The library opens its own
/// sockets, because CAF connects without a timeout, accepts without a limit,
/// and does not report why a listen fails. Asio's sockets lack `SOCK_CLOEXEC`,
/// so they would leak into subprocesses.
class tcp_socket {
public:
  /// @throws error_exception with the system's reason.
  static tcp_socket listen(const address& endpoint);

  /// Blocks for the name lookup, and then up to `timeout` per resolved address.
  /// @throws error_exception with the system's reason.
  static tcp_socket connect(const address& endpoint, duration timeout);

  /// Accepts a connection without blocking. Sets `errno` if it returns
  /// `nullopt`.
  std::optional<tcp_socket> accept() const;

  tcp_socket(tcp_socket&& other) noexcept : descriptor_(other.release()) {}

  tcp_socket& operator=(tcp_socket&&) = delete;

  ~tcp_socket();

  int get_descriptor() const noexcept {
    return descriptor_;
  }

  uint16_t get_local_port() const;

  /// Returns the peer's IP address.
  std::string get_peer_host() const;

  int release() noexcept {
    return std::exchange(descriptor_, -1);
  }

private:
  explicit tcp_socket(int descriptor) : descriptor_(descriptor) {}

  /// Returns a socket for the first resolved address for which `setup`
  /// succeeds.
  template <class Setup>
  static tcp_socket open(const address& endpoint, Setup setup);

  int descriptor_;
};

/// Makes the kernel close a connection whose peer has acknowledged nothing for
/// `timeout`, even if the connection is idle.
void set_liveness_timeout(int descriptor, duration timeout);

} // namespace swactor::net
