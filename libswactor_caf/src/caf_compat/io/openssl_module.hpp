#pragma once

// The library's interface to CAF's OpenSSL module, on every supported version.

#include <caf/fwd.hpp>

#include <optional>
#include <string>

namespace swactor::caf_compat {

struct pem_files {
  std::string ca;
  std::string certificate;
  std::string key;

  bool operator==(const pem_files&) const = default;
};

/// Loads the module, which then requires a certificate from every peer.
void load_openssl(caf::actor_system_config& config, const pem_files& files);

/// Returns the files that the module reads, if `load_openssl` has loaded it.
std::optional<pem_files> get_openssl_files(caf::actor_system& system);

} // namespace swactor::caf_compat
