#include "swactor/http/monitor.hpp"

#include "http/router.hpp"
#include "node/node_access_control.hpp"
#include "runtime/error.hpp"
#include "util/error.hpp"

#include <unistd.h>

#include <format>

namespace swactor::http {

namespace {

std::string get_host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

} // namespace

caf::error check(const node_config& config) {
  if (!config.http || config.http->is_loopback() || config.tls
      || config.is_insecure())
    return {};
  return runtime::to_caf_error(
    util::error{errc::invalid_config,
                "node.http: {} is not a loopback address and has no TLS, so "
                "any client that reaches the port could read the cluster's "
                "state; add a [tls] table (see 'swactorctl certs'), listen on "
                "127.0.0.1, or set insecure = true in [cluster]",
                to_string(*config.http)});
}

struct monitor::impl {
  impl(const node_config& config, const std::optional<tls_config>& tls)
    : cluster_name(config.cluster ? config.cluster->name : config.name),
      url(std::format("{}{}/", tls ? "https://" : "http://",
                      to_string(*config.http))),
      listener(
        *config.http, tls,
        {config.http->host, config.public_address().host, get_host_name()}) {}

  /// The server stops before the router that it calls is destroyed.
  ~impl() {
    listener.stop();
  }

  std::string cluster_name;
  std::string url;
  server listener;
  std::optional<router> routes;
};

caf::expected<monitor> monitor::open(const node_config& config) try {
  if (!config.http)
    throw util::error_exception{errc::invalid_config, "node.http is not set"};
  if (auto error = check(config))
    return error;
  return monitor{std::make_unique<impl>(
    config, config.http->is_loopback() ? std::nullopt : config.tls)};
} catch (const util::error_exception& error) {
  return runtime::to_caf_error(error.get_error());
}

monitor::monitor(std::unique_ptr<impl> state) : impl_(std::move(state)) {}

monitor::monitor(monitor&&) noexcept = default;

monitor& monitor::operator=(monitor&&) noexcept = default;

monitor::~monitor() = default;

void monitor::serve(node_control node) {
  auto policy = node_impl::get_node_access(node).get_policy();
  auto& routes = impl_->routes.emplace(std::move(node), impl_->cluster_name);
  impl_->listener.start(std::bind_front(&router::handle_request, &routes),
                        std::move(policy));
}

const std::string& monitor::url() const noexcept {
  return impl_->url;
}

} // namespace swactor::http
