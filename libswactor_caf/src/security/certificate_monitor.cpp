#include "security/certificate_monitor.hpp"

#include "security/revocation_file.hpp"
#include "util/error.hpp"

#include <format>

namespace swactor::security {

certificate_monitor::certificate_monitor(const tls_config& files,
                                         std::filesystem::path revocation_file,
                                         std::shared_ptr<access_policy> policy,
                                         log_sink log)
  : revocation_file_(std::move(revocation_file)),
    policy_(std::move(policy)),
    log_(log ? std::move(log) : [](log_level, std::string_view) {}),
    tls_(files, tls_role::node),
    certificate_logger_(x509::format_path("certificate", files.certificate),
                        "renew it (see 'swactorctl certs --renew')", log_),
    ca_logger_(x509::format_path("CA certificate", files.ca),
               "issue all certificates from a new CA", log_),
    identity_(tls_.get_identity()) {
  try {
    auto saved = read_revoked_keys(revocation_file_);
    policy_->revoke_keys(saved, boot_clock::now());
    saved_keys_.insert_range(saved);
  } catch (const util::error_exception& cause) {
    // The leader has all revoked keys, so the node can start.
    log_(log_level::error, cause.what());
  }
  thread_ =
    std::jthread{std::bind_front(&certificate_monitor::run_checks, this)};
}

tls_identity certificate_monitor::get_identity() const {
  std::scoped_lock guard{mutex_};
  return identity_;
}

void certificate_monitor::request_check() {
  std::scoped_lock guard{mutex_};
  is_check_requested_ = true;
  wakeup_.notify_one();
}

void certificate_monitor::stop() {
  thread_ = {};
}

void certificate_monitor::run_checks(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    check_certificate();
    {
      std::unique_lock guard{mutex_};
      wakeup_.wait_for(guard, stop, std::chrono::seconds{1},
                       [this] { return is_check_requested_; });
      is_check_requested_ = false;
    }
    save_revoked_keys();
  }
}

void certificate_monitor::check_certificate() {
  tls_.reload_if_changed();
  const auto& identity = tls_.get_identity();
  auto now =
    std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  certificate_logger_.check_expiry(identity.certificate.expiry, now);
  ca_logger_.check_expiry(identity.ca_expiry, now);
  bool is_revoked = policy_->is_revoked(identity.certificate.key_fingerprint);
  if (!std::exchange(is_own_key_revoked_, is_revoked) && is_revoked)
    log_(log_level::error,
         std::format("this node's certificate {} is revoked; replace both "
                     "tls.certificate and tls.key",
                     identity.certificate.quoted_name));
  std::scoped_lock guard{mutex_};
  identity_ = identity;
}

void certificate_monitor::save_revoked_keys() {
  if (policy_->get_revoked_key_count() == saved_keys_.size())
    return;
  auto unsaved = policy_->get_revoked_keys();
  std::erase_if(unsaved, [this](const auto& fingerprint) {
    return saved_keys_.contains(fingerprint);
  });
  auto error = append_revoked_keys(revocation_file_, unsaved).error_or({});
  if (!error)
    saved_keys_.insert_range(unsaved);
  if (std::exchange(last_save_error_, error.message) != error.message && error)
    log_(log_level::error, error.message);
}

} // namespace swactor::security
