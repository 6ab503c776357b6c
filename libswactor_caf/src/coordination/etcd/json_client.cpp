#include "coordination/etcd/json_client.hpp"

#include "util/error.hpp"

#include <array>
#include <format>
#include <fstream>

namespace swactor::coordination::etcd {

namespace {

/// Returns the first line of a file.
std::string read_password(const std::filesystem::path& file) {
  std::array<char, 4096> line{};
  std::ifstream input{file};
  auto make_error = [&file](std::string_view reason) {
    return util::error{errc::invalid_config,
                       "etcd.password_file: cannot use {}: {}",
                       printable(file.string()), reason};
  };
  if (!input)
    throw util::error_exception{
      make_error(std::generic_category().message(errno))};
  input.getline(line.data(), line.size());
  std::string password = line.data();
  if (password.ends_with('\r'))
    password.pop_back();
  if (!input || password.empty())
    throw util::error_exception{
      make_error("the first line must contain the password")};
  return password;
}

std::string read_password_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  // The message omits `name`, which may be the password by accident.
  if (value == nullptr || *value == '\0')
    throw util::error_exception{
      errc::invalid_config,
      "etcd.password_env: the named environment variable is empty or not set"};
  return value;
}

} // namespace

json_client::json_client(settings config, executor deliver)
  : settings_(std::move(config)),
    deliver_(std::move(deliver)),
    password_watcher_({settings_.password_file}, [this] { load_password(); }),
    http_(settings_.tls, settings_.lookup) {
  for (const auto& server : settings_.endpoints)
    http_.prefetch_address(server);
}

void json_client::load_password() {
  if (settings_.user.empty())
    return;
  // Without a file this runs only in the constructor, as `getenv` requires.
  auto login = format_login(settings_.user,
                            settings_.password_file.empty()
                              ? read_password_variable(settings_.password_env)
                              : read_password(settings_.password_file));
  std::scoped_lock lock{login_mutex_};
  login_request_ = std::move(login);
}

json_request json_client::get_login_request() {
  std::scoped_lock lock{login_mutex_};
  return login_request_;
}

void json_client::send_request(request message, duration timeout,
                               handler done) {
  auto finish = [this, done = std::move(done)](json_response reply) {
    deliver_([done, result = std::move(reply.content)]() mutable {
      done(std::move(result), boot_clock::now());
    });
  };
  http_.post_task([this, message = std::move(message), timeout, finish] {
    auto encoded = format_request(message);
    // Without a token, etcd would authenticate the common name of the client
    // certificate as the user.
    if (!settings_.user.empty() && !token_)
      return log_in_and_send(encoded, timeout, finish);
    send_with_token(encoded, token_.value_or(""), timeout,
                    [=, this](json_response reply) {
                      if (reply.needs_login && !settings_.user.empty())
                        log_in_and_send(encoded, timeout, finish);
                      else
                        finish(std::move(reply));
                    });
  });
}

void json_client::log_in_and_send(const json_request& message, duration timeout,
                                  const continuation& on_response) {
  // etcd hashes the password, which is slow.
  send_with_token(
    get_login_request(), {}, 2 * timeout, [=, this](json_response login) {
      if (login.content.error && !login.is_auth_disabled) {
        login.content.error.message += password_watcher_.get_error_suffix();
        return on_response(std::move(login));
      }
      token_ = login.token;
      send_with_token(message, login.token, timeout, on_response);
    });
}

void json_client::handle_error(json_response& reply, size_t endpoint_index) {
  auto& error = reply.content.error;
  error.message =
    std::format("{}: {}", to_string(settings_.endpoints[endpoint_index]),
                printable(error.message));
  if (reply.needs_login && settings_.user.empty())
    error.message +=
      "; set etcd.user, and etcd.password_file or etcd.password_env";
  // Every member would return these errors.
  if (reply.needs_login || reply.is_auth_disabled
      || error.code == errc::storage)
    return;
  if (endpoint_index_ == endpoint_index) {
    endpoint_index_ = (endpoint_index_ + 1) % settings_.endpoints.size();
    ++failed_endpoint_count_;
  }
  if (failed_endpoint_count_ < settings_.endpoints.size())
    error.code = errc::unavailable;
}

void json_client::send_with_token(const json_request& message,
                                  const std::string& token, duration timeout,
                                  continuation on_response) {
  const auto& server = settings_.endpoints[endpoint_index_];
  // With this header, a member that has no leader fails at once.
  std::map<std::string, std::string> headers{
    {"Content-Type", "application/json"}, {"Grpc-Metadata-Hasleader", "true"}};
  if (!token.empty())
    headers.emplace("Authorization", token);
  auto done = [this, endpoint_index = endpoint_index_,
               on_response = std::move(on_response)](
                const http_client::response& http_response) {
    auto reply =
      http_response.status == 0
        ? json_response{{util::error{errc::unavailable, http_response.body}}}
        : parse_response(http_response.status, http_response.body);
    if (reply.content.error)
      handle_error(reply, endpoint_index);
    else
      failed_endpoint_count_ = 0;
    on_response(std::move(reply));
  };
  http_.post_request(
    {server, message.path, std::move(headers), message.body, timeout}, done);
}

} // namespace swactor::coordination::etcd
