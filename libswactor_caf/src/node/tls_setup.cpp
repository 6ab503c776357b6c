#include "node/tls_setup.hpp"

#include "caf_compat/io/connections.hpp"
#include "caf_compat/io/openssl_module.hpp"
#include "runtime/error.hpp"
#include "security/tls_check.hpp"
#include "swactor/supervisor.hpp"
#include "util/error.hpp"

#include <format>

namespace swactor::node_impl {

namespace {

/// A relative path would change its meaning with the working directory.
caf_compat::pem_files get_absolute_paths(const tls_config& tls) {
  auto make_absolute = [](const std::filesystem::path& file) {
    std::error_code ignored;
    return absolute(file, ignored).lexically_normal().string();
  };
  return {make_absolute(tls.ca), make_absolute(tls.certificate),
          make_absolute(tls.key)};
}

} // namespace

caf::error enable_tls(caf::actor_system_config& config, const tls_config& tls) {
  if (auto checked = security::check_tls(tls, security::tls_role::client);
      !checked)
    return runtime::to_caf_error(checked.error());
  caf_compat::load_openssl(config, get_absolute_paths(tls));
  return {};
}

caf::error check_middleman(caf::actor_system& system) {
  if (auto error = runtime::check_init(system))
    return error;
  if (system.has_middleman())
    return {};
  return runtime::to_caf_error(
    util::error{errc::invalid_config,
                "a node needs swactor::init(config), not only init_local"});
}

void check_tls_setup(caf::actor_system& system, const node_config& config) {
  auto system_files = caf_compat::get_openssl_files(system);
  if (system_files
      != (config.tls ? std::optional{get_absolute_paths(*config.tls)}
                     : std::nullopt))
    throw util::error_exception{
      errc::invalid_config,
      "{}; pass the node's tls to swactor::init(config, tls)",
      !system_files ? "the node has TLS, but its actor system has none"
      : !config.tls ? "the actor system has TLS, but the node has none"
                    : "the node has other TLS files than its actor "
                      "system"};
  if (!config.tls || config.is_insecure())
    return;
  if (auto port = caf_compat::find_plain_port(system))
    throw util::error_exception{errc::invalid_config,
                                format_plain_port_error(*port)};
}

std::string format_plain_port_error(uint16_t port) {
  return std::format(
    "this program's plain CAF port {} bypasses the node's TLS; open it with "
    "swactor::publish, or set insecure = true in [cluster]",
    port);
}

} // namespace swactor::node_impl
