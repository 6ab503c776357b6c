#pragma once

// Real etcd servers on loopback, and blocking calls to them.

#include "support/processes.hpp"

#include "coordination/etcd/json_client.hpp"

#include <format>
#include <future>
#include <iostream>

namespace swactor::test {

namespace etcd = coordination::etcd;

/// Returns the path of `program` from PATH, in the form that `logged_process`
/// expects, or skips the test.
inline std::string find_program(const std::string& program) {
  const char* path = std::getenv("PATH");
  std::istringstream directories{path != nullptr ? path : ""};
  for (std::string directory; std::getline(directories, directory, ':');)
    if (auto file = std::format("{}/{}", directory, program);
        access(file.c_str(), X_OK) == 0)
      return std::filesystem::relative(file, SWACTOR_BIN_DIR);
  std::cout << "skipped: " << program << " is not installed" << std::endl;
  std::_Exit(77);
}

class blocking_client {
public:
  explicit blocking_client(etcd::json_client::settings config)
    : client_(std::move(config), [](const auto& work) { work(); }) {}

  etcd::response operator()(etcd::request message,
                            duration timeout = test_timeout) {
    auto promise = std::make_shared<std::promise<etcd::response>>();
    client_.send_request(std::move(message), timeout,
                         [promise](auto result, time_point) {
                           promise->set_value(std::move(result));
                         });
    return promise->get_future().get();
  }

private:
  etcd::json_client client_;
};

/// One member of etcd, which does not outlive the test.
class etcd_server {
  std::string program_ = find_program("etcd");

public:
  /// Starts a single-member etcd, unless `options` override that.
  void start(const lines& options = {}) {
    lines command_line{"--logger=zap",
                       std::format("--name={}", peer_endpoint.server.port),
                       "--bcrypt-cost=4",
                       "--data-dir=" + get_path("data"),
                       "--listen-client-urls=" + get_url(),
                       "--advertise-client-urls=" + get_url(),
                       "--listen-peer-urls=" + to_string(peer_endpoint),
                       "--initial-advertise-peer-urls="
                         + to_string(peer_endpoint),
                       "--initial-cluster=" + format_member()};
    command_line.append_range(options);
    server_process.emplace(program_, command_line, directory / "etcd");
  }

  void wait_until_ready() const {
    bool is_ready =
      server_process && server_process->await_log("serving client traffic");
    INFO((server_process ? server_process->get_stderr() : ""));
    REQUIRE(is_ready);
  }

  void run(const lines& options = {}) {
    start(options);
    wait_until_ready();
  }

  void wipe() {
    server_process.reset();
    std::filesystem::remove_all(directory / "data");
  }

  std::string get_url() const {
    return to_string(client_endpoint);
  }

  std::string format_member() const {
    return std::format("{}={}", peer_endpoint.server.port,
                       to_string(peer_endpoint));
  }

  /// Sends an administrative request, in place of `etcdctl`.
  json post(const std::string& path, const json& body = json::object()) const {
    std::promise<etcd::http_client::response> promise;
    etcd::http_client http{client_files};
    etcd::http_client::request message{
      client_endpoint, "/v3/" + path, {}, body.dump(), test_timeout};
    http.post_task([&] {
      http.post_request(message,
                        [&](auto result) { promise.set_value(result); });
    });
    auto [status, text] = promise.get_future().get();
    INFO(path << ": " << text);
    REQUIRE(status == 200);
    return json::parse(text);
  }

  /// Enables authentication. The user `node`, with the password `sesame`, may
  /// access only keys that start with a slash.
  void enable_authentication() const {
    for (const auto* name : {"root", "node"}) {
      post("auth/user/add", {{"name", name}, {"password", "sesame"}});
      post("auth/role/add", {{"name", name}});
      post("auth/user/grant", {{"user", name}, {"role", name}});
    }
    json permission{
      {"permType", "READWRITE"}, {"key", "Lw=="}, {"range_end", "MA=="}};
    post("auth/role/grant", {{"name", "node"}, {"perm", permission}});
    post("auth/enable");
  }

  /// Creates `NAME.pem` and `NAME.key`, signed by `issuer` or else self-signed.
  void create_certificate(const std::string& name,
                          const std::string& issuer = {},
                          const std::string& host = {}) const {
    lines command_line{
      "req",
      "-x509",
      "-nodes",
      "-newkey=ec",
      "-pkeyopt=ec_paramgen_curve:P-256",
      "-subj=/O=" + name,
      "-addext=subjectAltName="
        + (host.empty() ? "IP:" + client_endpoint.server.host : host),
      "-out=" + get_path(name + ".pem"),
      "-keyout=" + get_path(name + ".key")};
    if (!issuer.empty())
      command_line.insert(command_line.end(),
                          {"-CA=" + get_path(issuer + ".pem"),
                           "-CAkey=" + get_path(issuer + ".key")});
    REQUIRE(
      logged_process{find_program("openssl"), command_line, get_path(name)}
        .await_exit()
      == 0);
  }

  /// Runs with mutual TLS, and a certificate for `host` or else for the
  /// server's own address.
  void run_with_tls(const std::string& host = {}) {
    create_certificate("ca");
    create_certificate("client", "ca");
    create_certificate("server", "ca", host);
    client_endpoint.uses_tls = true;
    client_files = {get_path("ca.pem"), get_path("client.pem"),
                    get_path("client.key")};
    run({"--client-cert-auth", "--trusted-ca-file=" + get_path("ca.pem"),
         "--cert-file=" + get_path("server.pem"),
         "--key-file=" + get_path("server.key")});
  }

  std::string get_path(const std::string& name) const {
    return directory / name;
  }

  temp_directory directory;
  tls_config client_files;
  coordination::etcd_endpoint client_endpoint{allocate_address()};
  coordination::etcd_endpoint peer_endpoint{allocate_address()};
  std::optional<logged_process> server_process;
};

} // namespace swactor::test
