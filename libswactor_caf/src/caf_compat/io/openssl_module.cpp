#include "caf_compat/io/openssl_module.hpp"

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/openssl/manager.hpp>

namespace swactor::caf_compat {

namespace {

/// Set if `load_openssl` has loaded the module, and not the host program.
constexpr char tls_key[] = "swactor.tls";

} // namespace

void load_openssl(caf::actor_system_config& config, const pem_files& files) {
  config.load<caf::openssl::manager>();
  caf::put(config.content, std::string{tls_key}, true);
#if CAF_MAJOR_VERSION >= 1
  caf::put(config.content, "caf.openssl.cafile", files.ca);
  caf::put(config.content, "caf.openssl.capath", std::string{});
  caf::put(config.content, "caf.openssl.certificate", files.certificate);
  caf::put(config.content, "caf.openssl.key", files.key);
#else
  config.openssl_cafile = files.ca;
  config.openssl_capath.clear();
  config.openssl_certificate = files.certificate;
  config.openssl_key = files.key;
#endif
}

std::optional<pem_files> get_openssl_files(caf::actor_system& system) {
  const auto& config = system.config();
  if (!caf::get_or(caf::content(config), std::string{tls_key}, false))
    return std::nullopt;
#if CAF_MAJOR_VERSION >= 1
  auto get_setting = [&config](std::string_view key) {
    return caf::get_or(caf::content(config), key, std::string{});
  };
  return pem_files{get_setting("caf.openssl.cafile"),
                   get_setting("caf.openssl.certificate"),
                   get_setting("caf.openssl.key")};
#else
  return pem_files{config.openssl_cafile, config.openssl_certificate,
                   config.openssl_key};
#endif
}

} // namespace swactor::caf_compat
