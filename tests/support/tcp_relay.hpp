#pragma once

#include "net/tcp_socket.hpp"
#include "support/temp_directory.hpp"
#include "util/error.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>

namespace swactor::test {

/// Forwards TCP connections to `upstream`. Until `open` is called, it accepts
/// connections but forwards no data.
class tcp_relay {
public:
  tcp_relay(const address& listen_address, address upstream)
    : upstream_(std::move(upstream)),
      listener_fd_(net::tcp_socket::listen(listen_address).release()),
      thread_([this](const std::stop_token& stop) {
        while (!stop.stop_requested())
          poll_once();
      }) {}

  tcp_relay(const tcp_relay&) = delete;
  tcp_relay& operator=(const tcp_relay&) = delete;

  ~tcp_relay() {
    thread_.request_stop();
    thread_.join();
    close(listener_fd_);
    for (auto& entry : connections_) {
      close_socket(entry.client_fd);
      close_socket(entry.upstream_fd);
    }
  }

  void open() noexcept {
    is_open_ = true;
  }

  /// Closes the client sockets, and leaves the upstream sockets open and idle.
  void close_client_connections() noexcept {
    should_close_clients_ = true;
  }

  /// Waits until the relay has accepted `count` connections in total.
  [[nodiscard]] bool await_connections(size_t count) const {
    return wait_until([&] { return accepted_count_ >= count; });
  }

private:
  struct connection {
    int client_fd = -1;
    int upstream_fd = -1;
  };

  static void close_socket(int& socket) {
    if (socket >= 0)
      close(std::exchange(socket, -1));
  }

  /// Copies the available bytes. Returns false if either socket is closed.
  static bool copy_bytes(int source_fd, int destination_fd) {
    std::array<char, 65536> bytes{};
    auto size = recv(source_fd, bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (size <= 0)
      return size < 0 && errno == EAGAIN;
    return send(destination_fd, bytes.data(), static_cast<size_t>(size),
                MSG_NOSIGNAL)
           == size;
  }

  bool forward_data(connection& entry) const try {
    if (entry.upstream_fd < 0)
      entry.upstream_fd =
        net::tcp_socket::connect(upstream_, test_timeout).release();
    return copy_bytes(entry.client_fd, entry.upstream_fd)
           && copy_bytes(entry.upstream_fd, entry.client_fd);
  } catch (const util::error_exception&) {
    return false;
  }

  void poll_once() {
    bool should_close_clients = should_close_clients_.exchange(false);
    std::vector<pollfd> poll_fds{{listener_fd_, POLLIN, 0}};
    for (auto& entry : connections_) {
      if (should_close_clients)
        close_socket(entry.client_fd);
      if (!is_open_ || entry.client_fd < 0)
        continue;
      if (!forward_data(entry)) {
        close_socket(entry.client_fd);
        close_socket(entry.upstream_fd);
      }
      poll_fds.push_back({entry.client_fd, POLLIN, 0});
      poll_fds.push_back({entry.upstream_fd, POLLIN, 0});
    }
    poll(poll_fds.data(), poll_fds.size(), 5);
    if ((poll_fds.front().revents & POLLIN) != 0) {
      connections_.push_back(
        {accept4(listener_fd_, nullptr, nullptr, SOCK_CLOEXEC)});
      ++accepted_count_;
    }
  }

  address upstream_;
  int listener_fd_;
  std::vector<connection> connections_;
  std::atomic<size_t> accepted_count_ = 0;
  std::atomic<bool> is_open_ = false;
  std::atomic<bool> should_close_clients_ = false;
  std::jthread thread_;
};

} // namespace swactor::test
