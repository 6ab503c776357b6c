#include "net/tcp_socket.hpp"

#include "util/error.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

namespace swactor::net {

namespace {

using boost::asio::ip::tcp;

bool set_option(int socket, int level, int name, int value) {
  return setsockopt(socket, level, name, &value, sizeof value) == 0;
}

/// Calls `getsockname` or `getpeername`.
std::optional<tcp::endpoint> query_endpoint(int socket,
                                            decltype(getsockname) query) {
  tcp::endpoint endpoint;
  auto size = static_cast<socklen_t>(endpoint.capacity());
  if (query(socket, endpoint.data(), &size) != 0)
    return std::nullopt;
  return endpoint;
}

} // namespace

tcp_socket::~tcp_socket() {
  if (descriptor_ >= 0)
    close(descriptor_);
}

template <class Setup>
tcp_socket tcp_socket::open(const address& endpoint, Setup setup) {
  // Asio would resolve an empty host to loopback.
  if (endpoint.host.empty())
    throw std::runtime_error{"the host is empty"};
  boost::asio::io_context context;
  int error = 0;
  for (const auto& entry : tcp::resolver{context}.resolve(
         endpoint.host, std::to_string(endpoint.port))) {
    auto resolved = entry.endpoint();
    tcp_socket created{
      socket(resolved.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0)};
    if (created.descriptor_ >= 0 && setup(created.descriptor_, resolved))
      return created;
    // A blocking `connect` reports its timeout as `EINPROGRESS`.
    error = errno == EINPROGRESS ? ETIMEDOUT : errno;
    if (error == EADDRINUSE)
      break;
  }
  throw std::runtime_error{std::generic_category().message(error)};
}

tcp_socket tcp_socket::listen(const address& endpoint) try {
  return open(endpoint, [](int socket, const tcp::endpoint& local) {
    // The IPv6 wildcard also accepts IPv4, regardless of the system default.
    if (local.protocol() == tcp::v6())
      set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    return set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1)
           && fcntl(socket, F_SETFL, O_NONBLOCK) == 0
           && bind(socket, local.data(), static_cast<socklen_t>(local.size()))
                == 0
           && ::listen(socket, SOMAXCONN) == 0;
  });
} catch (const std::runtime_error& exception) {
  throw util::error_exception{errc::cannot_listen, "cannot listen on {}: {}",
                              to_string(endpoint), exception.what()};
}

tcp_socket tcp_socket::connect(const address& endpoint, duration timeout) try {
  using namespace std::chrono_literals;
  timeval send_timeout{timeout / 1s, timeout % 1s / 1us};
  auto setup = [&send_timeout](int socket, const tcp::endpoint& remote) {
    return setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &send_timeout,
                      sizeof send_timeout)
             == 0
           && set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1)
           && ::connect(socket, remote.data(),
                        static_cast<socklen_t>(remote.size()))
                == 0;
  };
  return open(endpoint, setup);
} catch (const std::runtime_error& exception) {
  throw util::error_exception{errc::unreachable, "cannot connect to {}: {}",
                              to_string(endpoint), exception.what()};
}

std::optional<tcp_socket> tcp_socket::accept() const {
  int accepted = accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC);
  if (accepted < 0)
    return std::nullopt;
  set_option(accepted, IPPROTO_TCP, TCP_NODELAY, 1);
  // Only keepalive detects a client that disappears without closing.
  set_option(accepted, SOL_SOCKET, SO_KEEPALIVE, 1);
  return tcp_socket{accepted};
}

void set_liveness_timeout(int descriptor, duration timeout) {
  using namespace std::chrono_literals;
  auto probe_interval = static_cast<int>(std::max<int64_t>(timeout / 3s, 1));
  set_option(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, probe_interval);
  set_option(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, probe_interval);
  set_option(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT,
             static_cast<int>(timeout / 1ms));
}

uint16_t tcp_socket::get_local_port() const {
  auto local = query_endpoint(descriptor_, getsockname);
  return local ? local->port() : 0;
}

std::string tcp_socket::get_peer_host() const {
  auto peer = query_endpoint(descriptor_, getpeername);
  return peer ? peer->address().to_string() : "an unknown host";
}

} // namespace swactor::net
