#include "security/certificate.hpp"

#include "security/x509.hpp"

#include <openssl/sha.h>
#include <openssl/x509v3.h>

#include <array>
#include <ctime>
#include <format>

namespace swactor::security {

namespace {

std::string compute_key_fingerprint(const X509& certificate) {
  unsigned char* encoded = nullptr;
  int size = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(&certificate), &encoded);
  if (size <= 0)
    throw std::bad_alloc{};
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  bool is_hashed =
    SHA256(encoded, static_cast<size_t>(size), digest.data()) != nullptr;
  OPENSSL_free(encoded);
  if (!is_hashed)
    throw std::bad_alloc{};
  std::string result;
  for (auto byte : digest)
    result += std::format("{:02x}", byte);
  return result;
}

} // namespace

certificate_role get_role(X509& certificate) {
  if (X509_check_host(
        &certificate, viewer_dns_name.data(), viewer_dns_name.size(),
        X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_WILDCARDS,
        nullptr)
      != 0)
    return certificate_role::viewer;
  return X509_check_purpose(&certificate, X509_PURPOSE_SSL_SERVER, 0) == 1
           ? certificate_role::node
           : certificate_role::cluster_operator;
}

std::chrono::sys_seconds get_expiry(const X509& certificate) {
  std::tm parts{};
  if (ASN1_TIME_to_tm(X509_get0_notAfter(&certificate), &parts) != 1)
    return {};
  return std::chrono::sys_seconds{std::chrono::seconds{timegm(&parts)}};
}

certificate_info inspect_certificate(X509& certificate) {
  return {x509::get_common_name(*X509_get_subject_name(&certificate)),
          get_role(certificate), compute_key_fingerprint(certificate),
          get_expiry(certificate)};
}

int verify_with_viewers(int is_valid, X509_STORE_CTX* verification) {
  if (is_valid != 0)
    return is_valid;
  if (X509_STORE_CTX_get_error(verification) != X509_V_ERR_INVALID_PURPOSE
      || X509_STORE_CTX_get_error_depth(verification) != 0
      || get_role(*X509_STORE_CTX_get0_cert(verification))
           != certificate_role::viewer)
    return 0;
  X509_STORE_CTX_set_error(verification, X509_V_OK);
  return 1;
}

} // namespace swactor::security
