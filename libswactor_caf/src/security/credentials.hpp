#pragma once

#include "security/certificate.hpp"
#include "security/tls_check.hpp"
#include "security/x509.hpp"

namespace swactor::security {

/// A process's own certificate, as its peers see it.
struct tls_identity {
  certificate_info certificate;
  /// The earliest expiry among the CA certificates that it depends on.
  std::chrono::sys_seconds ca_expiry{};

  bool operator==(const tls_identity&) const = default;
};

/// The verified contents of the files of a `tls_config`.
struct credentials {
  std::vector<x509::certificate> trusted;
  /// The process's own certificate, followed by intermediate CAs.
  std::vector<x509::certificate> chain;
  x509::key key;
  tls_identity identity;
};

/// Reads the files, and verifies them as a peer with the same CA would.
/// @throws error_exception that names the file and its defect.
credentials load_credentials(const tls_config& files, tls_role role);

} // namespace swactor::security
