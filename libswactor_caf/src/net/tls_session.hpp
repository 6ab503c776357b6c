#pragma once

#include "net/connection.hpp"
#include "security/x509.hpp"

#include <openssl/ssl.h>

namespace swactor::net {

/// The TLS state of one connection. A TLS error fails that connection.
class connection::tls_session {
public:
  tls_session(connection& owner, SSL_CTX& context);

  /// Returns whether the handshake is complete.
  bool advance_handshake();

  std::optional<size_t> read(std::span<char> buffer);

  /// After a result of 0, the next call must pass the same `bytes`.
  std::optional<size_t> write(std::span<const char> bytes);

  bool has_buffered_input() const;
  bool needs_write() const;

  /// @pre The handshake is complete.
  security::certificate_info get_peer_certificate() const;

private:
  static const BIO_METHOD* get_bio_method();
  static int verify_certificate(int is_preverified, X509_STORE_CTX* store);

  std::optional<size_t> handle_result(int result, size_t byte_count);

  connection& owner_;
  security::x509::unique_handle<SSL, SSL_free> ssl_;
  /// Why the peer's certificate failed verification, or empty.
  std::string verification_error_;
};

} // namespace swactor::net
