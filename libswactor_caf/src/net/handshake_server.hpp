#pragma once

#include "caf_compat/core.hpp"
#include "net/connection.hpp"
#include "net/poller.hpp"
#include "security/tls_context.hpp"

#include <list>
#include <set>
#include <thread>

namespace swactor::net {

/// Accepts connections, and completes their handshakes and admission before CAF
/// gets them. It has its own thread, so that unauthenticated peers never block
/// the middleman or the coordination thread.
class handshake_server {
public:
  /// Runs on the handshake thread.
  using connection_handler = std::function<void(std::shared_ptr<connection>)>;

  /// The limit on accepted connections with an unfinished handshake; a low
  /// `RLIMIT_NOFILE` reduces it. At the limit, a new connection evicts another.
  static constexpr size_t max_pending_count = 256;

  /// The time limit from accept to a complete protocol header.
  static constexpr duration handshake_timeout = std::chrono::seconds{5};

  /// @throws error_exception if the TLS files of `system` are invalid for a
  ///   node.
  /// @throws std::system_error if no descriptor or thread is available.
  handshake_server(caf::actor_system& system, log_sink log);

  /// Closes the listener and the pending connections. Connections that CAF has
  /// taken over stay open.
  ~handshake_server();

  /// Publishes `actor` to the connections that are admitted on `socket`. Call
  /// it once.
  /// @param on_coordination Receives each admitted coordination connection. If
  ///   it is empty, those connections are closed.
  caf_compat::published_port_ptr
  listen(tcp_socket socket, const caf_compat::handle& actor,
         std::set<std::string> interface, caf_compat::liveness_monitor monitor,
         connection_handler on_coordination = {});

  /// Starts the handshake on a connected `socket`. `on_complete` receives the
  /// connection, open or failed.
  void start_client_handshake(tcp_socket socket, duration timeout,
                              connection_handler on_complete);

  /// Runs `work` on the handshake thread.
  void post(task_queue::task work);

private:
  struct pending_connection {
    std::shared_ptr<connection> transport;
    time_point deadline;
    /// Set only for a dialled connection.
    connection_handler on_complete{};
    /// The source IP address of an accepted connection.
    std::string source_ip{};
    /// The events to poll for. 0 marks the entry for removal.
    short events = 0;
    /// Set while admission waits for the revoked keys, and not for the socket.
    bool is_deferred = false;

    bool is_dialled() const noexcept {
      return on_complete != nullptr;
    }

    bool is_finished() const noexcept {
      return events == 0;
    }
  };

  void run(const std::stop_token& stop);
  void poll_once();
  void accept_connections(time_point now);
  void evict_connections(size_t max_count);
  void advance_connection(pending_connection& pending);
  bool is_admission_deferred(const pending_connection& pending) const;
  void close_invalid_connections(time_point now);
  void expire_connection(pending_connection& pending);
  void log_rejection(const pending_connection& pending);

  caf::actor_system& system_;
  log_sink log_;
  security::tls_context tls_;
  std::shared_ptr<security::access_policy> policy_;
  /// `never` without TLS.
  time_point next_certificate_check_;
  std::optional<tcp_socket> listener_;
  caf_compat::published_port_ptr published_port_;
  connection_handler on_coordination_;
  time_point accept_resume_time_{};
  std::list<pending_connection> pending_connections_;
  /// The rejections that were logged since `log_window_start_`.
  std::set<std::string> logged_rejections_;
  time_point log_window_start_{};
  task_queue tasks_;
  std::jthread thread_;
};

/// Connects to a published actor, blocking. Returns CAF's response, from which
/// `caf_compat::get_published_actor` extracts the actor.
/// @throws error_exception with `errc::unreachable`.
caf::message connect_and_handshake(caf::actor_system& system,
                                   const address& endpoint, duration timeout,
                                   caf_compat::liveness_monitor monitor);

} // namespace swactor::net
