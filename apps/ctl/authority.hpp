#pragma once

// Generates keys and certificates, and writes them to files.

#include "security/x509.hpp"
#include "swactor/time.hpp"

namespace swactor::cli {

enum class certificate_kind : uint8_t {
  /// Signs the other certificates.
  authority,
  /// A TLS server and client.
  node,
  /// An operator: a TLS client only.
  client,
  /// Has access only to the HTTP pages.
  viewer,
};

/// A certificate's validity period, relative to the current time.
struct validity_period {
  duration not_before;
  duration not_after;
};

struct credentials {
  security::x509::key key;
  security::x509::certificate certificate;
};

// These functions throw `util::error_exception` on failure.

security::x509::key generate_key();

/// Issues a certificate for `key` with the common name `name`. It is
/// self-signed if `issuer` is null.
credentials issue_certificate(security::x509::key key, const std::string& name,
                              certificate_kind kind, validity_period period,
                              const credentials* issuer);

/// Creates `file` with mode 0600. Fails if `file` exists.
void save_key(const security::x509::key& key,
              const std::filesystem::path& file);

/// Creates or atomically replaces `file`.
void save_certificate(const security::x509::certificate& certificate,
                      const std::filesystem::path& file);

} // namespace swactor::cli
