#pragma once

#include "swactor/enum_names.hpp"

#include <chrono>
#include <string>

struct x509_st;
struct x509_store_ctx_st;

namespace swactor::security {

/// What the holder of a certificate may open.
enum class certificate_role : uint8_t {
  /// The HTTP pages.
  viewer,
  /// The HTTP pages and CAF connections.
  cluster_operator,
  /// Everything, including coordination connections.
  node,
};

constexpr auto enum_names(certificate_role) {
  return detail::make_enum_names("viewer", "operator", "node");
}

/// The DNS subject alternative name that marks a viewer certificate.
inline constexpr std::string_view viewer_dns_name = "swactor-viewer";

struct certificate_info {
  /// The subject's common name, quoted for messages.
  std::string quoted_name;
  certificate_role role = certificate_role::viewer;
  /// The SHA-256 of the DER SubjectPublicKeyInfo, in lower-case hexadecimal.
  /// Unlike a hash of the certificate, it is the same after a renewal and for
  /// every encoding of the CA's signature.
  std::string key_fingerprint;
  std::chrono::sys_seconds expiry{};

  bool operator==(const certificate_info&) const = default;
};

/// Returns `viewer` for a certificate with `viewer_dns_name`; otherwise `node`
/// if it is valid for a TLS server, and `cluster_operator` if it is not.
certificate_role get_role(x509_st& certificate);

std::chrono::sys_seconds get_expiry(const x509_st& certificate);

certificate_info inspect_certificate(x509_st& certificate);

/// An OpenSSL verify callback that accepts a viewer as a TLS client. A viewer
/// certificate fails OpenSSL's purpose check by design, so that servers which
/// do not check roles reject it. The caller must check the role afterwards.
int verify_with_viewers(int is_valid, x509_store_ctx_st* verification);

} // namespace swactor::security
