#include "net/tls_session.hpp"

#include <openssl/err.h>

#include <format>

namespace swactor::net {

namespace {

/// Describes OpenSSL's last error. Returns "" if the peer only disconnected.
std::string describe_tls_error() {
  switch (ERR_GET_REASON(ERR_peek_last_error())) {
    case 0:
    case SSL_R_UNEXPECTED_EOF_WHILE_READING:
      return {};
    case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE:
      return "the peer's certificate is missing";
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
      return "the peer rejects the local certificate, which has expired by its "
             "clock";
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
      return "the peer rejects the local certificate, which is not yet valid "
             "by its clock, "
             "or too weak";
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
      return "the peer rejects the local certificate (untrusted issuer): it "
             "trusts "
             "another CA";
    case SSL_R_UNSUPPORTED_PROTOCOL:
    case SSL_R_TLSV1_ALERT_PROTOCOL_VERSION:
      return "the peer does not support TLS 1.3";
    default:
      return "TLS error: " + security::x509::take_last_error();
  }
}

/// Converts the result of a socket read or write to the BIO convention.
int to_bio_result(BIO* bio, std::optional<size_t> byte_count, size_t* count,
                  int direction) {
  BIO_clear_retry_flags(bio);
  if (byte_count == 0U)
    BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
  *count = byte_count.value_or(0);
  return *count > 0 ? 1 : 0;
}

} // namespace

connection::tls_session::tls_session(connection& owner, SSL_CTX& context)
  : owner_(owner), ssl_(SSL_new(&context)) {
  auto* bio = ssl_ ? BIO_new(get_bio_method()) : nullptr;
  if (bio == nullptr)
    throw std::bad_alloc{};
  BIO_set_data(bio, &owner);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_.get(), bio, bio);
  SSL_set_app_data(ssl_.get(), this);
  SSL_set_verify(ssl_.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                 verify_certificate);
  if (owner.origin_ == origin::accepted)
    SSL_set_accept_state(ssl_.get());
  else
    SSL_set_connect_state(ssl_.get());
}

/// OpenSSL's socket BIO raises SIGPIPE, which a library must not ignore on
/// behalf of its program.
const BIO_METHOD* connection::tls_session::get_bio_method() {
  static const BIO_METHOD* const method = [] {
    auto* created = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "swactor connection");
    if (created == nullptr)
      throw std::bad_alloc{};
    BIO_meth_set_read_ex(
      created, [](BIO* bio, char* buffer, size_t size, size_t* count) {
        auto* self = static_cast<connection*>(BIO_get_data(bio));
        return to_bio_result(bio, self->read_buffered({buffer, size}), count,
                             BIO_FLAGS_READ);
      });
    BIO_meth_set_write_ex(
      created, [](BIO* bio, const char* bytes, size_t size, size_t* count) {
        auto* self = static_cast<connection*>(BIO_get_data(bio));
        return to_bio_result(bio, self->write_socket({bytes, size}), count,
                             BIO_FLAGS_WRITE);
      });
    BIO_meth_set_ctrl(created, [](BIO*, int command, long, void*) {
      return command == BIO_CTRL_FLUSH ? 1L : 0L;
    });
    return created;
  }();
  return method;
}

int connection::tls_session::verify_certificate(int is_preverified,
                                                X509_STORE_CTX* store) {
  if (security::verify_with_viewers(is_preverified, store) != 0)
    return 1;
  const auto* ssl = static_cast<SSL*>(
    X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx()));
  const auto* subject = X509_get_subject_name(X509_STORE_CTX_get0_cert(store));
  static_cast<tls_session*>(SSL_get_app_data(ssl))->verification_error_ =
    std::format("the peer's certificate {} {}",
                security::x509::get_common_name(*subject),
                security::x509::describe_verification_error(*store));
  return 0;
}

bool connection::tls_session::advance_handshake() {
  ERR_clear_error();
  return handle_result(SSL_do_handshake(ssl_.get()), 1) == 1U;
}

std::optional<size_t> connection::tls_session::read(std::span<char> buffer) {
  ERR_clear_error();
  size_t byte_count = 0;
  int result =
    SSL_read_ex(ssl_.get(), buffer.data(), buffer.size(), &byte_count);
  return handle_result(result, byte_count);
}

std::optional<size_t>
connection::tls_session::write(std::span<const char> bytes) {
  ERR_clear_error();
  size_t byte_count = 0;
  int result =
    SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &byte_count);
  return handle_result(result, byte_count);
}

bool connection::tls_session::has_buffered_input() const {
  return SSL_pending(ssl_.get()) > 0;
}

bool connection::tls_session::needs_write() const {
  return SSL_want_write(ssl_.get());
}

security::certificate_info
connection::tls_session::get_peer_certificate() const {
  return security::inspect_certificate(*SSL_get0_peer_certificate(ssl_.get()));
}

std::optional<size_t>
connection::tls_session::handle_result(int result, size_t byte_count) {
  if (result == 1)
    return byte_count;
  if (int error = SSL_get_error(ssl_.get(), result);
      error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
    return 0;
  owner_.fail(verification_error_.empty() ? describe_tls_error()
                                          : verification_error_);
  ERR_clear_error();
  return std::nullopt;
}

} // namespace swactor::net
