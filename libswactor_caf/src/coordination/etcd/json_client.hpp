#pragma once

#include "coordination/etcd/file_watcher.hpp"
#include "coordination/etcd/http_client.hpp"
#include "coordination/etcd/json_format.hpp"

namespace swactor::coordination::etcd {

/// A client for etcd's JSON gateway. It uses one member until a request fails
/// there, and authenticates again whenever etcd requires that. An error is
/// `refused` only once every member has failed, or if etcd rejects the user.
class json_client : public client {
public:
  struct settings {
    std::vector<etcd_endpoint> endpoints;
    tls_config tls{};
    /// If empty, the client does not authenticate.
    std::string user{};
    /// The password is in one of these. The file is reloaded when it changes.
    std::filesystem::path password_file{};
    std::string password_env{};
    /// Replaces the system's resolver if it is set.
    dns_cache::lookup_function lookup{};
  };

  /// Accepts a task on any thread, and runs it on the thread that uses the
  /// client.
  using executor = std::function<void(std::function<void()>)>;

  /// @throws error_exception if a file or the password cannot be read.
  json_client(settings config, executor deliver);

  void send_request(request message, duration timeout, handler done) override;

private:
  using continuation = std::function<void(json_response)>;

  void load_password();
  json_request get_login_request();
  void handle_error(json_response& reply, size_t endpoint_index);
  void send_with_token(const json_request& message, const std::string& token,
                       duration timeout, continuation on_response);
  void log_in_and_send(const json_request& message, duration timeout,
                       const continuation& on_response);

  const settings settings_;
  const executor deliver_;
  // Only the HTTP client's thread uses these three.
  size_t endpoint_index_ = 0;
  /// How many endpoints have failed since the last success.
  size_t failed_endpoint_count_ = 0;
  /// An empty string if authentication is disabled in etcd.
  std::optional<std::string> token_;
  /// Guards `login_request_`, which the watcher's thread replaces.
  std::mutex login_mutex_;
  json_request login_request_;
  file_watcher password_watcher_;
  /// Declared last, so that its thread is joined first.
  http_client http_;
};

} // namespace swactor::coordination::etcd
