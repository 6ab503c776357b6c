#include "swactor/node.hpp"

#include "node/coordination_service.hpp"
#include "node/host_inbox.hpp"
#include "node/node_actor.hpp"
#include "node/recovery.hpp"
#include "node/tls_setup.hpp"
#include "runtime/blocking_call.hpp"
#include "runtime/error.hpp"
#include "swactor/supervisor.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"

namespace swactor {

void init(caf::actor_system_config& config) {
  init_local(config);
  caf_compat::load_middleman(config);
  caf_compat::allow_remote_spawn(config, node_impl::host_spawn_name,
                                 node_impl::find_local_host);
}

caf::error init(caf::actor_system_config& config,
                const std::optional<tls_config>& tls) {
  init(config);
  return tls ? node_impl::enable_tls(config, *tls) : caf::error{};
}

caf::expected<node> node::start(caf::actor_system& system, node_config config,
                                factories child_factories,
                                node_options options) try {
  if (auto error = node_impl::check_middleman(system))
    return error;
  node_impl::check_tls_setup(system, config);
  auto context = std::make_shared<node_impl::node_context>(
    system, std::move(config), std::move(child_factories), std::move(options));
  auto listener = net::tcp_socket::listen(context->config.listen);
  if (context->options.recover)
    context->log(log_level::warning, "{}",
                 node_impl::recover_cluster(system, context->config));
  auto coordination =
    std::make_shared<node_impl::coordination_service>(context);
  context->log(log_level::info, "listening on {}{}",
               to_string(context->config.listen),
               context->config.tls ? " with mutual TLS" : "");
  coordination->start(std::move(listener));
  return node{std::move(context), std::move(coordination)};
} catch (const util::error_exception& cause) {
  return runtime::to_caf_error(cause.get_error());
} catch (const std::system_error& cause) {
  return runtime::to_caf_error(
    util::error{errc::start_failed, "cannot start the node: {}", cause.what()});
}

node::node(std::shared_ptr<node_impl::node_context> context,
           std::shared_ptr<node_impl::coordination_service> coordination)
  : node_control(std::move(context)), coordination_(std::move(coordination)) {}

node& node::operator=(node&& other) noexcept {
  node previous{std::move(*this)};
  coordination_ = std::move(other.coordination_);
  node_control::operator=(std::move(other));
  return *this;
}

node::~node() {
  if (context_)
    static_cast<void>(stop());
}

void node::request_stop() const {
  context_->shutdown.start_timer();
  context_->post(&node_impl::coordination_inbox::leave);
}

caf::error node::wait(duration timeout) const {
  if (auto error = runtime::check_may_block(timeout))
    return error;
  auto progress = context_->shutdown.wait_for_stop(
    util::add_saturating(boot_clock::now(), timeout));
  if (!progress.has_ended && !progress.is_stuck)
    return runtime::to_caf_error(util::error{
      errc::timeout, "the node has not stopped within {}", to_string(timeout)});
  context_->close_log();
  return runtime::to_caf_error(progress.failure);
}

caf::error node::stop() const {
  request_stop();
  return wait();
}

} // namespace swactor
