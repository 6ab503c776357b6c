#include "security/credentials.hpp"

#include "util/error.hpp"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <expected>
#include <format>

namespace swactor::security {

namespace {

void free_stack(STACK_OF(X509) * stack) {
  sk_X509_free(stack);
}

/// Returns the earliest expiry of the issuers, or why verification failed.
std::expected<std::chrono::sys_seconds, std::string>
verify_chain(const credentials& loaded, int purpose) {
  x509::unique_handle<X509_STORE, X509_STORE_free> store{X509_STORE_new()};
  x509::unique_handle<STACK_OF(X509), free_stack> untrusted{sk_X509_new_null()};
  x509::unique_handle<X509_STORE_CTX, X509_STORE_CTX_free> verification{
    X509_STORE_CTX_new()};
  if (!store || !untrusted || !verification)
    throw std::bad_alloc{};
  for (const auto& certificate : loaded.trusted)
    X509_STORE_add_cert(store.get(), certificate.get());
  for (const auto& certificate : loaded.chain)
    sk_X509_push(untrusted.get(), certificate.get());
  X509_STORE_CTX_init(verification.get(), store.get(),
                      loaded.chain.front().get(), untrusted.get());
  X509_STORE_CTX_set_purpose(verification.get(), purpose);
  X509_STORE_CTX_set_verify_cb(verification.get(), verify_with_viewers);
  X509_VERIFY_PARAM_set_auth_level(
    X509_STORE_CTX_get0_param(verification.get()), x509::min_security_level);
  if (X509_verify_cert(verification.get()) != 1)
    return std::unexpected{x509::describe_verification_error(*verification)};
  // The chain of a self-signed certificate has only that certificate.
  const auto* chain = X509_STORE_CTX_get0_chain(verification.get());
  int root_index = sk_X509_num(chain) - 1;
  auto expiry = get_expiry(*sk_X509_value(chain, root_index));
  for (int index = 1; index < root_index; ++index)
    expiry = std::min(expiry, get_expiry(*sk_X509_value(chain, index)));
  return expiry;
}

} // namespace

credentials load_credentials(const tls_config& files, tls_role role) {
  credentials loaded{x509::read_certificates("CA certificate", files.ca),
                     x509::read_certificates("certificate", files.certificate),
                     x509::read_key(files.key),
                     {}};
  auto make_error = [&files](std::string_view defect) {
    ERR_clear_error();
    return util::error{errc::invalid_config, "{} {}",
                       x509::format_path("certificate", files.certificate),
                       defect};
  };
  auto& leaf = *loaded.chain.front();
  if (X509_check_private_key(&leaf, loaded.key.get()) != 1)
    throw util::error_exception{
      make_error(std::format("is mismatched: it does not match {}",
                             x509::format_path("key", files.key)))};
  auto ca_expiry = verify_chain(loaded, X509_PURPOSE_SSL_CLIENT);
  if (ca_expiry && role == tls_role::node)
    ca_expiry = verify_chain(loaded, X509_PURPOSE_SSL_SERVER);
  if (!ca_expiry)
    throw util::error_exception{make_error(ca_expiry.error())};
  loaded.identity = {inspect_certificate(leaf), *ca_expiry};
  if (role == tls_role::node
      && loaded.identity.certificate.role == certificate_role::viewer)
    throw util::error_exception{
      make_error("is for another purpose: it is a viewer certificate, and "
                 "a node needs a node certificate")};
  ERR_clear_error();
  return loaded;
}

} // namespace swactor::security
