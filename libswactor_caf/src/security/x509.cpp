#include "security/x509.hpp"

#include "util/error.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <array>
#include <chrono>
#include <ctime>
#include <format>
#include <system_error>

namespace swactor::security::x509 {

namespace {

unique_handle<BIO, BIO_free> open_pem(std::string_view description,
                                      const std::filesystem::path& file) {
  if (file.empty())
    throw util::error_exception{
      errc::invalid_config,
      "the {} is missing: TLS needs a CA, a certificate and its key",
      description};
  std::error_code error;
  auto kind = status(file, error).type();
  if (kind == std::filesystem::file_type::not_found)
    throw util::error_exception{errc::invalid_config,
                                "{} is missing: no such file",
                                format_path(description, file)};
  if (kind == std::filesystem::file_type::regular) {
    if (auto* stream = BIO_new_file(file.c_str(), "re"))
      return unique_handle<BIO, BIO_free>{stream};
    error.assign(errno, std::generic_category());
    ERR_clear_error();
  }
  throw util::error_exception{errc::invalid_config, "{} is unreadable: {}",
                              format_path(description, file),
                              error ? error.message() : "not a regular file"};
}

/// Keeps OpenSSL from asking for a passphrase on the terminal.
int refuse_passphrase(char*, int, int, void* was_prompted) {
  *static_cast<bool*>(was_prompted) = true;
  return -1;
}

} // namespace

std::string format_path(std::string_view description,
                        const std::filesystem::path& file) {
  return std::format("the {} '{}'", description, printable(file.string()));
}

std::vector<certificate> read_certificates(std::string_view description,
                                           const std::filesystem::path& file) {
  auto source = open_pem(description, file);
  std::vector<certificate> certificates;
  bool is_encrypted = false;
  while (auto* next = PEM_read_bio_X509(source.get(), nullptr,
                                        refuse_passphrase, &is_encrypted))
    certificates.emplace_back(next);
  bool is_at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  ERR_clear_error();
  if (certificates.empty() || !is_at_end)
    throw util::error_exception{errc::invalid_config, "{} is unreadable: {}",
                                format_path(description, file),
                                is_at_end
                                  ? "it holds no certificate in PEM form"
                                  : "the PEM data is malformed"};
  return certificates;
}

key read_key(const std::filesystem::path& file) {
  bool is_encrypted = false;
  key result{PEM_read_bio_PrivateKey(open_pem("key", file).get(), nullptr,
                                     refuse_passphrase, &is_encrypted)};
  ERR_clear_error();
  if (!result)
    throw util::error_exception{
      errc::invalid_config, "{} is unreadable: {}", format_path("key", file),
      is_encrypted ? "it has a passphrase; 'openssl pkey' removes that"
                   : "it holds no private key in PEM form"};
  return result;
}

std::string to_string(const ASN1_TIME& time) {
  std::tm parts{};
  if (ASN1_TIME_to_tm(&time, &parts) != 1)
    return "an invalid time";
  return std::format("{:%F %T}Z", std::chrono::sys_seconds{
                                    std::chrono::seconds{timegm(&parts)}});
}

std::string get_common_name(const X509_NAME& name) {
  std::array<char, 128> text{};
  X509_NAME_get_text_by_NID(&name, NID_commonName, text.data(), text.size());
  return quote(text.data());
}

std::string describe_verification_error(X509_STORE_CTX& verification) {
  const auto* leaf = X509_STORE_CTX_get0_cert(&verification);
  const auto* failed_certificate =
    X509_STORE_CTX_get_current_cert(&verification);
  std::string_view issuer_prefix =
    X509_STORE_CTX_get_error_depth(&verification) > 0 ? "is from a CA that "
                                                      : "";
  switch (int code = X509_STORE_CTX_get_error(&verification)) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return std::format("{}has expired: it was valid until {}", issuer_prefix,
                         to_string(*X509_get0_notAfter(failed_certificate)));
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return std::format("{}is not yet valid: it starts at {}; check the clock",
                         issuer_prefix,
                         to_string(*X509_get0_notBefore(failed_certificate)));
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
      return std::format(
        "has an untrusted issuer: it is signed by another CA, {}",
        get_common_name(*X509_get_issuer_name(leaf)));
    case X509_V_ERR_INVALID_PURPOSE:
      return "is for another purpose: a node's must allow serverAuth and "
             "clientAuth, and an operator's clientAuth";
    default:
      return std::format("{}is not valid: {}", issuer_prefix,
                         X509_verify_cert_error_string(code));
  }
}

std::string take_last_error() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "unknown OpenSSL error";
}

} // namespace swactor::security::x509
