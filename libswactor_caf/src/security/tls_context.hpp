#pragma once

// All TLS contexts of the library are built here.

#include "security/credentials.hpp"
#include "swactor/log.hpp"

#include <array>

struct ssl_ctx_st;

namespace swactor::security {

/// Returns a client context for etcd: TLS 1.2 or later, with verification of
/// the server's chain. The caller sets the expected host on each connection.
/// @param files Without `ca`, the system's CAs are trusted. Without
///              `certificate`, the client presents none.
/// @throws error_exception that names the config key of the unusable file.
std::shared_ptr<ssl_ctx_st> make_etcd_client_context(const tls_config& files);

/// The OpenSSL context for the cluster's connections and HTTP pages: TLS 1.3,
/// with no session resumption. It is not thread-safe.
class tls_context {
public:
  /// @param files If empty, `get_native_handle` returns null.
  /// @param log Reports each reload, and each distinct failure of one.
  /// @throws error_exception that names the invalid file and its defect.
  tls_context(std::optional<tls_config> files, tls_role role,
              log_sink log = {});

  /// Returns the context, after `reload_if_changed`.
  ssl_ctx_st* get_native_handle();

  /// Loads files that have been replaced, if they pass verification. It makes
  /// at most one attempt in a second.
  void reload_if_changed();

  /// Describes the certificate that is loaded.
  const tls_identity& get_identity() const noexcept {
    return identity_;
  }

private:
  using modification_times = std::array<std::filesystem::file_time_type, 3>;

  modification_times read_modification_times() const;
  void load_files();

  std::optional<tls_config> files_;
  tls_role role_;
  log_sink log_;
  modification_times loaded_times_{};
  time_point next_attempt_{};
  std::string last_error_;
  tls_identity identity_;
  std::shared_ptr<ssl_ctx_st> context_;
};

} // namespace swactor::security
