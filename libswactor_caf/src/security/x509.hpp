#pragma once

// Ownership and loading of OpenSSL's certificates and keys.

#include <openssl/x509.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace swactor::security::x509 {

template <auto Free>
struct deleter {
  void operator()(auto* object) const noexcept {
    Free(object);
  }
};

template <class T, auto Free>
using unique_handle = std::unique_ptr<T, deleter<Free>>;

using certificate = unique_handle<X509, X509_free>;
using key = unique_handle<EVP_PKEY, EVP_PKEY_free>;

/// OpenSSL's level for 112 bits of security, which RSA has from 2048 bits.
inline constexpr int min_security_level = 2;

/// Names a file in a message, as in `the key 'a.key'`.
std::string format_path(std::string_view description,
                        const std::filesystem::path& file);

/// Returns at least one certificate. `description` names the file in an error.
/// @throws error_exception if `file` is missing or unreadable.
std::vector<certificate> read_certificates(std::string_view description,
                                           const std::filesystem::path& file);

/// @throws error_exception if `file` is missing, unreadable or encrypted.
key read_key(const std::filesystem::path& file);

/// Writes a time as `2031-05-17 09:30:00Z`.
std::string to_string(const ASN1_TIME& time);

/// Returns the common name of a certificate's subject or issuer, in quotes.
std::string get_common_name(const X509_NAME& name);

/// Returns why verification failed, as a predicate that follows the name of the
/// certificate.
std::string describe_verification_error(X509_STORE_CTX& verification);

/// Returns the reason for this thread's last failure in OpenSSL, and clears it.
std::string take_last_error();

} // namespace swactor::security::x509
