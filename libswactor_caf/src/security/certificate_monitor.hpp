#pragma once

#include "security/access_policy.hpp"
#include "security/expiry_logger.hpp"
#include "security/tls_context.hpp"

#include <condition_variable>
#include <set>
#include <thread>

namespace swactor::security {

/// Does a TLS node's periodic file I/O on a thread of its own: it follows
/// renewals of the node's certificate, logs expiry, and saves the revoked keys.
class certificate_monitor {
public:
  /// Gives `policy` the keys that an earlier run saved in `revocation_file`.
  /// @throws error_exception if `files` are not valid for a node.
  certificate_monitor(const tls_config& files,
                      std::filesystem::path revocation_file,
                      std::shared_ptr<access_policy> policy, log_sink log);

  /// Returns the certificate that the node presents on new connections.
  tls_identity get_identity() const;

  /// Saves newly revoked keys without waiting for the next interval.
  void request_check();

  /// Saves the unsaved keys, and joins the thread. The log is not called
  /// afterwards.
  void stop();

private:
  void run_checks(const std::stop_token& stop);
  void check_certificate();
  void save_revoked_keys();

  std::filesystem::path revocation_file_;
  std::shared_ptr<access_policy> policy_;
  log_sink log_;
  tls_context tls_;
  expiry_logger certificate_logger_;
  expiry_logger ca_logger_;
  std::set<std::string> saved_keys_;
  std::string last_save_error_;
  bool is_own_key_revoked_ = false;

  /// Guards the two members after `wakeup_`.
  mutable std::mutex mutex_;
  std::condition_variable_any wakeup_;
  tls_identity identity_;
  bool is_check_requested_ = false;

  std::jthread thread_;
};

} // namespace swactor::security
