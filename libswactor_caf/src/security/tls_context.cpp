#include "security/tls_context.hpp"

#include "util/error.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <format>
#include <ranges>

namespace swactor::security {

namespace {

/// Returns null if OpenSSL fails.
std::shared_ptr<SSL_CTX> create_context(const SSL_METHOD* method,
                                        int min_version, int verify_mode) {
  std::shared_ptr<SSL_CTX> context{SSL_CTX_new(method), SSL_CTX_free};
  if (context) {
    SSL_CTX_set_min_proto_version(context.get(), min_version);
    SSL_CTX_set_verify(context.get(), verify_mode, nullptr);
  }
  return context;
}

std::shared_ptr<SSL_CTX> make_cluster_context(const credentials& loaded,
                                              const tls_config& files) {
  auto result =
    create_context(TLS_method(), TLS1_3_VERSION,
                   SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT);
  auto* context = result.get();
  auto require_success = [&files](bool succeeded) {
    if (!succeeded)
      throw util::error_exception{
        errc::invalid_config, "OpenSSL rejects {}: {}",
        x509::format_path("certificate", files.certificate),
        x509::take_last_error()};
  };
  require_success(context != nullptr);
  SSL_CTX_set_security_level(
    context,
    std::max(SSL_CTX_get_security_level(context), x509::min_security_level));
  // A resumed session would skip the verification of a certificate.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  require_success(SSL_CTX_use_certificate(context, loaded.chain.front().get())
                    == 1
                  && SSL_CTX_use_PrivateKey(context, loaded.key.get()) == 1);
  for (const auto& certificate : loaded.chain | std::views::drop(1))
    require_success(SSL_CTX_add1_chain_cert(context, certificate.get()) == 1);
  for (const auto& certificate : loaded.trusted)
    require_success(
      X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate.get())
      == 1);
  return result;
}

} // namespace

std::shared_ptr<SSL_CTX> make_etcd_client_context(const tls_config& files) {
  ERR_clear_error();
  auto result =
    create_context(TLS_client_method(), TLS1_2_VERSION, SSL_VERIFY_PEER);
  auto* context = result.get();
  if (context == nullptr)
    throw util::error_exception{errc::invalid_config,
                                "cannot create a TLS context for etcd: {}",
                                x509::take_last_error()};
  SSL_CTX_set_options(context, SSL_OP_NO_COMPRESSION);
  // OpenSSL would prompt on the terminal for the passphrase of a key.
  SSL_CTX_set_default_passwd_cb(context,
                                [](char*, int, int, void*) { return 0; });
  auto require_success = [](int status, std::string_view key,
                            const std::filesystem::path& file) {
    // The first error is the root cause.
    const char* reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    if (status == 1)
      return;
    std::string cause = reason != nullptr ? reason : "unknown OpenSSL error";
    if (access(file.c_str(), R_OK) != 0)
      cause = std::generic_category().message(errno);
    throw util::error_exception{errc::invalid_config, "{}: cannot use {}: {}",
                                key, printable(file.string()), cause};
  };
  require_success(files.ca.empty()
                    ? SSL_CTX_set_default_verify_paths(context)
                    : SSL_CTX_load_verify_file(context, files.ca.c_str()),
                  "etcd.ca", files.ca);
  if (files.certificate.empty())
    return result;
  require_success(
    SSL_CTX_use_certificate_chain_file(context, files.certificate.c_str()),
    "etcd.certificate", files.certificate);
  require_success(
    SSL_CTX_use_PrivateKey_file(context, files.key.c_str(), SSL_FILETYPE_PEM),
    "etcd.key", files.key);
  // Loading compares the key with the certificate only if their algorithms
  // match.
  require_success(SSL_CTX_check_private_key(context), "etcd.key", files.key);
  return result;
}

tls_context::tls_context(std::optional<tls_config> files, tls_role role,
                         log_sink log)
  : files_(std::move(files)), role_(role), log_(std::move(log)) {
  if (files_)
    load_files();
}

SSL_CTX* tls_context::get_native_handle() {
  reload_if_changed();
  return context_.get();
}

void tls_context::reload_if_changed() {
  auto now = boot_clock::now();
  if (!files_ || now < next_attempt_
      || read_modification_times() == loaded_times_)
    return;
  next_attempt_ = now + std::chrono::seconds{1};
  try {
    load_files();
    last_error_.clear();
    if (log_)
      log_(log_level::info, "reloaded the TLS files");
  } catch (const util::error_exception& cause) {
    if (std::exchange(last_error_, cause.what()) != cause.what() && log_)
      log_(
        log_level::warning,
        std::format(
          "cannot reload the TLS files, so the previous files stay in use: {}",
          cause.what()));
  }
}

tls_context::modification_times tls_context::read_modification_times() const {
  std::error_code ignored;
  return {last_write_time(files_->ca, ignored),
          last_write_time(files_->certificate, ignored),
          last_write_time(files_->key, ignored)};
}

void tls_context::load_files() {
  auto times = read_modification_times();
  auto loaded = load_credentials(*files_, role_);
  context_ = make_cluster_context(loaded, *files_);
  identity_ = std::move(loaded.identity);
  loaded_times_ = times;
}

} // namespace swactor::security
