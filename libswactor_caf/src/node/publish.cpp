#include "swactor/publish.hpp"

#include "caf_compat/io/openssl_module.hpp"
#include "net/handshake_server.hpp"
#include "node/tls_setup.hpp"
#include "runtime/blocking_call.hpp"
#include "runtime/error.hpp"
#include "util/error.hpp"
#include "util/log_queue.hpp"

namespace swactor::node_impl {

caf::expected<publication> publish_actor(const caf::strong_actor_ptr& actor,
                                         std::set<std::string> interface,
                                         const address& listen_address,
                                         log_sink log) try {
  if (!actor)
    return caf::make_error(caf::sec::cannot_publish_invalid_actor);
  auto& system = *actor->home_system;
  if (auto error = check_middleman(system))
    return error;
  if (!listen_address.is_loopback() && !caf_compat::get_openssl_files(system))
    throw util::error_exception{
      errc::invalid_config,
      "listen address {} is not a loopback address and has no TLS, so any "
      "client "
      "could control the program; pass TLS files to swactor::init",
      to_string(listen_address)};
  auto socket = net::tcp_socket::listen(listen_address);
  auto port = socket.get_local_port();
  if (log)
    log = util::log_queue::writer{std::make_shared<util::log_queue>(log)};
  auto server = std::make_shared<net::handshake_server>(system, std::move(log));
  server->listen(std::move(socket), actor, std::move(interface),
                 caf_compat::liveness_monitor::middleman);
  return publication{port, std::move(server)};
} catch (const util::error_exception& cause) {
  return runtime::to_caf_error(cause.get_error());
} catch (const std::system_error& cause) {
  return runtime::to_caf_error(
    util::error{errc::cannot_listen, "cannot listen on {}: {}",
                to_string(listen_address), cause.what()});
}

caf::expected<caf::strong_actor_ptr>
connect_to_actor(caf::actor_system& system,
                 const std::set<std::string>& interface,
                 const address& remote_address, duration timeout) try {
  if (auto error = check_middleman(system))
    return error;
  if (auto error = runtime::check_may_block())
    return error;
  auto handshake = net::connect_and_handshake(
    system, remote_address, timeout, caf_compat::liveness_monitor::middleman);
  if (!system.assignable(caf_compat::get_published_interface(handshake),
                         interface))
    throw util::error_exception{errc::wrong_type,
                                "the actor at {} has another interface",
                                to_string(remote_address)};
  return caf_compat::get_published_actor(handshake);
} catch (const util::error_exception& cause) {
  return runtime::to_caf_error(cause.get_error());
}

} // namespace swactor::node_impl
