#include "ctl/authority.hpp"

#include "security/certificate.hpp"
#include "util/error.hpp"

#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include <format>
#include <system_error>

namespace swactor::cli {

namespace {

void check_openssl(bool is_success) {
  if (!is_success)
    throw util::error_exception{errc::unavailable, "OpenSSL error: {}",
                                security::x509::take_last_error()};
}

std::vector<std::pair<int, const char*>> get_extensions(certificate_kind kind) {
  if (kind == certificate_kind::authority)
    return {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
            {NID_key_usage, "critical,keyCertSign,cRLSign"},
            {NID_subject_key_identifier, "hash"}};
  // A certificate type without "client" makes OpenSSL servers reject a viewer
  // unless they check roles, as `security::verify_with_viewers` does.
  static_assert(security::viewer_dns_name == "swactor-viewer");
  if (kind == certificate_kind::viewer)
    return {{NID_basic_constraints, "critical,CA:FALSE"},
            {NID_key_usage, "critical,digitalSignature"},
            {NID_ext_key_usage, "clientAuth"},
            {NID_netscape_cert_type, "critical,reserved"},
            {NID_subject_key_identifier, "hash"},
            {NID_authority_key_identifier, "keyid"},
            {NID_subject_alt_name, "DNS:swactor-viewer"}};
  return {{NID_basic_constraints, "critical,CA:FALSE"},
          {NID_key_usage, "critical,digitalSignature"},
          {NID_ext_key_usage, kind == certificate_kind::node
                                ? "serverAuth,clientAuth"
                                : "clientAuth"},
          {NID_subject_key_identifier, "hash"},
          {NID_authority_key_identifier, "keyid"},
          // Nodes do not verify host names, but a metrics scraper does.
          {NID_subject_alt_name, kind == certificate_kind::node
                                   ? "DNS:swactor-node"
                                   : "DNS:swactor-operator"}};
}

void set_random_serial(X509* certificate) {
  security::x509::unique_handle<BIGNUM, BN_free> serial{BN_new()};
  check_openssl(
    serial
    && BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1
    && BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate))
         != nullptr);
}

void set_time(ASN1_TIME* field, duration offset) {
  check_openssl(X509_gmtime_adj(field, offset / std::chrono::seconds{1})
                != nullptr);
}

util::error make_write_error(const std::filesystem::path& file, int error) {
  return util::error{errc::storage, "cannot write {}: {}",
                     security::x509::format_path("file", file),
                     std::generic_category().message(error)};
}

/// Creates `file` exclusively, and removes it if `write_content` fails.
void create_file(const std::filesystem::path& file, mode_t mode,
                 auto write_content) {
  int descriptor =
    open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0)
    throw util::error_exception{make_write_error(file, errno)};
  security::x509::unique_handle<BIO, BIO_free> output{
    BIO_new_fd(descriptor, BIO_CLOSE)};
  if (output && write_content(output.get()) == 1 && fsync(descriptor) == 0)
    return;
  int error = errno;
  unlink(file.c_str());
  throw util::error_exception{make_write_error(file, error)};
}

} // namespace

security::x509::key generate_key() {
  security::x509::key result{
    EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")};
  check_openssl(result != nullptr);
  return result;
}

credentials issue_certificate(security::x509::key key, const std::string& name,
                              certificate_kind kind, validity_period period,
                              const credentials* issuer) {
  credentials result{std::move(key), security::x509::certificate{X509_new()}};
  const auto& signer = issuer != nullptr ? *issuer : result;
  auto* certificate = result.certificate.get();
  check_openssl(certificate != nullptr
                && X509_set_version(certificate, X509_VERSION_3) == 1
                && X509_set_pubkey(certificate, result.key.get()) == 1);
  set_random_serial(certificate);
  set_time(X509_getm_notBefore(certificate), period.not_before);
  set_time(X509_getm_notAfter(certificate), period.not_after);
  check_openssl(
    X509_NAME_add_entry_by_NID(
      X509_get_subject_name(certificate), NID_commonName, MBSTRING_UTF8,
      reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0)
    == 1);
  check_openssl(X509_set_issuer_name(
                  certificate, X509_get_subject_name(signer.certificate.get()))
                == 1);
  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer.certificate.get(), certificate, nullptr,
                 nullptr, 0);
  for (auto [id, value] : get_extensions(kind)) {
    security::x509::unique_handle<X509_EXTENSION, X509_EXTENSION_free>
      extension{X509V3_EXT_conf_nid(nullptr, &context, id, value)};
    check_openssl(extension
                  && X509_add_ext(certificate, extension.get(), -1) == 1);
  }
  // With a null digest, OpenSSL selects the default for the key type.
  check_openssl(X509_sign(certificate, signer.key.get(), nullptr) > 0);
  return result;
}

void save_key(const security::x509::key& key,
              const std::filesystem::path& file) {
  create_file(file, 0600, [&key](BIO* output) {
    return PEM_write_bio_PrivateKey(output, key.get(), nullptr, nullptr, 0,
                                    nullptr, nullptr);
  });
}

void save_certificate(const security::x509::certificate& certificate,
                      const std::filesystem::path& file) {
  auto temp_file = std::format("{}.{}", file.string(), getpid());
  create_file(temp_file, 0644, [&certificate](BIO* output) {
    return PEM_write_bio_X509(output, certificate.get());
  });
  if (rename(temp_file.c_str(), file.c_str()) != 0) {
    int error = errno;
    unlink(temp_file.c_str());
    throw util::error_exception{make_write_error(file, error)};
  }
}

} // namespace swactor::cli
