#include "net/handshake_server.hpp"

#include "caf_compat/core.hpp"
#include "caf_compat/io/openssl_module.hpp"
#include "net/system_access_policy.hpp"
#include "security/descriptor_budget.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"

#include <pthread.h>
#include <sys/socket.h>

#include <format>
#include <map>

namespace swactor::net {

namespace {

/// Limits accepts per iteration, so that pending handshakes make progress.
constexpr int max_accepts_per_poll = 16;

/// The limit on distinct rejections that are logged per minute.
constexpr size_t max_logged_rejections = 20;

/// How long a client may wait for a starting node to load the revoked keys. It
/// is below the connect timeout of `swactorctl`, which then shows the
/// rejection.
constexpr duration max_deferral = std::chrono::seconds{2};
constexpr duration deferral_poll_interval = std::chrono::milliseconds{20};

/// The pause after `accept` has failed.
constexpr duration accept_backoff = std::chrono::milliseconds{20};

std::optional<tls_config> get_tls_files(caf::actor_system& system) {
  return caf_compat::get_openssl_files(system).transform([](const auto& files) {
    return tls_config{files.ca, files.certificate, files.key};
  });
}

/// Discards input from a rejected peer, and returns whether to keep waiting for
/// its close. Closing first could reset the connection before the peer has read
/// the reason.
bool discard_input(const connection& rejected) {
  std::array<char, 8192> bytes{};
  auto size =
    recv(rejected.get_descriptor(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  return size > 0 && size < std::ssize(bytes);
}

} // namespace

handshake_server::handshake_server(caf::actor_system& system, log_sink log)
  : system_(system),
    log_(std::move(log)),
    tls_(get_tls_files(system), security::tls_role::node, log_),
    policy_(get_access_policy(system)),
    next_certificate_check_(get_tls_files(system) ? time_point{} : never),
    thread_([this](const std::stop_token& stop) { run(stop); }) {}

handshake_server::~handshake_server() {
  thread_.request_stop();
  post([] {});
}

caf_compat::published_port_ptr
handshake_server::listen(tcp_socket socket, const caf_compat::handle& actor,
                         std::set<std::string> interface,
                         caf_compat::liveness_monitor monitor,
                         connection_handler on_coordination) {
  caf_compat::expose_actor(actor);
  auto port = std::make_shared<const caf_compat::published_port>(
    caf_compat::published_port{actor->address(), std::move(interface),
                               monitor});
  post([this, port, on_coordination = std::move(on_coordination),
        socket = std::move(socket)]() mutable {
    published_port_ = port;
    on_coordination_ = on_coordination;
    listener_.emplace(std::move(socket));
  });
  return port;
}

void handshake_server::start_client_handshake(tcp_socket socket,
                                              duration timeout,
                                              connection_handler on_complete) {
  post([this, timeout, on_complete = std::move(on_complete),
        socket = std::move(socket)]() mutable {
    pending_connections_.push_back(
      {std::make_shared<connection>(std::move(socket),
                                    connection::origin::dialled,
                                    tls_.get_native_handle()),
       util::add_saturating(boot_clock::now(), timeout), on_complete});
    advance_connection(pending_connections_.back());
  });
}

void handshake_server::post(task_queue::task work) {
  tasks_.post(std::move(work));
}

void handshake_server::run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "swactor.handsh");
  while (!stop.stop_requested())
    poll_once();
}

void handshake_server::poll_once() {
  std::erase_if(pending_connections_,
                std::mem_fn(&pending_connection::is_finished));
  bool is_accepting = listener_ && boot_clock::now() >= accept_resume_time_;
  auto deadline =
    std::min(next_certificate_check_,
             listener_ && !is_accepting ? accept_resume_time_ : never);
  std::vector<pollfd> poll_entries{
    {tasks_.get_descriptor(), POLLIN, 0},
    {is_accepting ? listener_->get_descriptor() : -1, POLLIN, 0}};
  for (const auto& pending : pending_connections_) {
    poll_entries.push_back(
      {pending.is_deferred ? -1 : pending.transport->get_descriptor(),
       pending.events, 0});
    deadline = std::min(deadline, pending.is_deferred
                                    ? boot_clock::now() + deferral_poll_interval
                                    : pending.deadline);
  }
  poll_until(poll_entries, deadline);
  auto now = boot_clock::now();
  auto next_entry = poll_entries.begin() + 2;
  for (auto& pending : pending_connections_) {
    if ((next_entry++)->revents != 0 || pending.is_deferred)
      advance_connection(pending);
    if (!pending.is_finished() && now >= pending.deadline)
      expire_connection(pending);
  }
  if (poll_entries[1].revents != 0)
    accept_connections(now);
  if (poll_entries[0].revents != 0)
    tasks_.run_pending();
  if (now >= next_certificate_check_)
    close_invalid_connections(now);
}

void handshake_server::close_invalid_connections(time_point now) {
  next_certificate_check_ = now + security::access_policy::check_interval;
  auto wall_time =
    std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  for (const auto& text : policy_->close_invalid_connections(now, wall_time))
    if (log_)
      log_(log_level::warning, text);
}

void handshake_server::accept_connections(time_point now) {
  for (int count = 0; count < max_accepts_per_poll; ++count) {
    auto socket = listener_ ? listener_->accept() : std::nullopt;
    if (!socket) {
      if (errno == EAGAIN || errno == ECONNABORTED)
        return;
      // Most likely the process has run out of descriptors.
      evict_connections(pending_connections_.size() / 2);
      accept_resume_time_ = now + accept_backoff;
      return;
    }
    evict_connections(std::min(max_pending_count,
                               security::get_descriptor_budget().pending_count)
                      - 1);
    auto source_ip = socket->get_peer_host();
    pending_connections_.push_back(
      {std::make_shared<connection>(std::move(*socket),
                                    connection::origin::accepted,
                                    tls_.get_native_handle()),
       now + handshake_timeout, nullptr, std::move(source_ip), POLLIN});
  }
}

void handshake_server::evict_connections(size_t max_count) {
  std::erase_if(pending_connections_,
                std::mem_fn(&pending_connection::is_finished));
  if (pending_connections_.size() <= max_count)
    return;
  std::map<std::string, size_t> count_by_ip;
  size_t accepted_count = 0;
  for (const auto& pending : pending_connections_)
    if (!pending.is_dialled()) {
      ++count_by_ip[pending.source_ip];
      ++accepted_count;
    }
  // Evict failed connections first, then those of the source IP with the most
  // pending connections. Within one IP, evict the oldest that has sent no
  // bytes: a legitimate peer sends at once, and finishes in two round trips.
  auto get_eviction_priority =
    [&count_by_ip](const pending_connection& pending) {
      return std::tuple{!pending.is_dialled(), pending.transport->has_failed(),
                        count_by_ip[pending.source_ip],
                        !pending.transport->has_received_data()};
    };
  for (; accepted_count > max_count; --accepted_count) {
    auto victim =
      std::ranges::max_element(pending_connections_, {}, get_eviction_priority);
    --count_by_ip[victim->source_ip];
    pending_connections_.erase(victim);
  }
}

void handshake_server::advance_connection(pending_connection& pending) {
  const auto& transport = pending.transport;
  if (transport->has_failed()) {
    pending.events = discard_input(*transport) ? POLLIN : 0;
    return;
  }
  pending.events = transport->advance_handshake();
  if (pending.events != 0)
    return;
  pending.is_deferred = is_admission_deferred(pending);
  if (pending.is_deferred) {
    pending.events = POLLIN;
    return;
  }
  using enum security::connection_kind;
  if (transport->is_open())
    transport->request_admission(
      *policy_, pending.is_dialled()           ? dialled_by_node
                : transport->is_coordination() ? accepted_coordination
                                               : accepted_caf);
  if (pending.is_dialled())
    return pending.on_complete(transport);
  if (transport->is_open() && transport->is_coordination())
    return on_coordination_ ? on_coordination_(transport) : void();
  if (transport->is_open())
    return caf_compat::add_accepted_connection(system_, transport,
                                               published_port_);
  log_rejection(pending);
  shutdown(transport->get_descriptor(), SHUT_WR);
  pending.events = POLLIN;
}

bool handshake_server::is_admission_deferred(
  const pending_connection& pending) const {
  auto now = boot_clock::now();
  if (pending.is_dialled() || !pending.transport->is_open()
      || !policy_->is_deferring_clients(now)
      || now >= pending.deadline - handshake_timeout + max_deferral)
    return false;
  auto certificate = pending.transport->get_peer_certificate();
  return certificate
         && certificate->role == security::certificate_role::cluster_operator;
}

void handshake_server::expire_connection(pending_connection& pending) {
  pending.events = 0;
  if (pending.transport->has_failed())
    return;
  pending.transport->fail_with_timeout();
  if (pending.is_dialled())
    pending.on_complete(pending.transport);
  else
    log_rejection(pending);
}

void handshake_server::log_rejection(const pending_connection& pending) {
  // A peer that only connects and closes, such as a health check, is not
  // logged.
  auto reason = pending.transport->get_failure_reason();
  if (!log_ || reason.empty())
    return;
  if (auto now = boot_clock::now();
      now - log_window_start_ > std::chrono::minutes{1}) {
    logged_rejections_.clear();
    log_window_start_ = now;
  }
  auto text =
    std::format("refused a connection from {}: {}", pending.source_ip, reason);
  if (logged_rejections_.size() < max_logged_rejections
      && logged_rejections_.insert(text).second)
    log_(log_level::warning, text);
}

caf::message connect_and_handshake(caf::actor_system& system,
                                   const address& endpoint, duration timeout,
                                   caf_compat::liveness_monitor monitor) {
  security::tls_context tls{get_tls_files(system), security::tls_role::client};
  auto server = std::make_shared<connection>(
    tcp_socket::connect(endpoint, timeout), connection::origin::dialled,
    tls.get_native_handle());
  auto deadline = util::add_saturating(boot_clock::now(), timeout);
  while (short events = server->advance_handshake()) {
    pollfd entry{server->get_descriptor(), events, 0};
    poll_until({&entry, 1}, deadline);
    if (boot_clock::now() >= deadline)
      server->fail_with_timeout();
  }
  if (server->is_open())
    server->request_admission(*get_access_policy(system),
                              security::connection_kind::dialled_by_client);
  if (!server->is_open())
    throw util::error_exception{errc::unreachable,
                                server->format_failure(endpoint)};
  auto [id, handshake] =
    caf_compat::add_dialled_connection(system, server, endpoint.port, monitor);
  auto response = caf_compat::request_blocking(system, handshake.receiver,
                                               timeout, handshake.content);
  if (response && caf_compat::get_published_actor(*response))
    return std::move(*response);
  caf_compat::close_connection(system, id);
  throw util::error_exception{errc::unreachable,
                              server->format_failure(endpoint, response)};
}

} // namespace swactor::net
