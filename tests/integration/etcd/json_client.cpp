// The JSON client, and the behaviour of etcd that the coordinator relies on.

#include "etcd_server.hpp"
#include "security/tls_context.hpp"
#include "util/error.hpp"

#include <openssl/ssl.h>

#include <format>
#include <semaphore>

using namespace swactor;
using namespace swactor::test;

namespace {

const etcd::range any_key{"key"};

struct single_server {
  etcd_server server;
  etcd::json_client::settings client_settings{{server.client_endpoint}};

  util::error get_read_error() const {
    return blocking_client{client_settings}(any_key).error;
  }
};

struct authenticated_server : single_server {
  authenticated_server() {
    server.run({"--auth-token-ttl=1", "--log-level=debug"});
    server.enable_authentication();
    client_settings.user = "node";
    client_settings.password_file = server.directory / "password";
    std::ofstream{client_settings.password_file} << "sesame\n";
  }
};

} // namespace

TEST_CASE_METHOD(single_server,
                 "an etcd lease has a TTL of at least 2 s and a 64-bit id") {
  server.run();
  blocking_client send_request{client_settings};
  auto granted = send_request(etcd::lease_grant{1s});
  CHECK(granted.ttl == 2s);
  // As a JSON number, this would lose its last digits.
  constexpr etcd::etcd_lease_id largest{INT64_MAX};
  server.post("lease/grant", {{"ID", std::to_string(INT64_MAX)}, {"TTL", 600}});
  send_request(etcd::txn{{}, {etcd::put{"key", "", largest}}});
  CHECK(send_request(any_key).kvs.at(0).etcd_lease == largest);
  CHECK(send_request(etcd::lease_keep_alive{largest}).ttl == 600s);

  send_request(etcd::lease_revoke{largest});
  CHECK(send_request(any_key).kvs.empty());
  CHECK(send_request(etcd::lease_keep_alive{largest}).ttl == 0s);
  CHECK(send_request(etcd::lease_revoke{largest}).error.code
        == errc::unavailable);
}

TEST_CASE_METHOD(single_server, "etcd rejects a txn beyond its limits") {
  server.run();
  blocking_client send_request{client_settings};
  etcd::txn large_txn;
  for (int i = 0; i < 128; ++i)
    large_txn.success.emplace_back(etcd::put{std::format("{}", i), ""});
  CHECK(send_request(large_txn).succeeded);
  large_txn.success.emplace_back(etcd::put{"one more", ""});
  CHECK_THAT(send_request(large_txn).error.message,
             contains("too many operations"));
  auto oversized =
    send_request(etcd::txn{{}, {etcd::put{"key", std::string(1600 << 10, 0)}}});
  CHECK_THAT(oversized.error.message, contains("request is too large"));
  CHECK(oversized.error.code == errc::refused);
}

TEST_CASE_METHOD(single_server, "a member that is down or stopped is skipped") {
  etcd_server stopped_member;
  stopped_member.run();
  stopped_member.server_process->send_signal(SIGSTOP);
  server.run();
  blocking_client send_request{{{{allocate_address()},
                                 stopped_member.client_endpoint,
                                 server.client_endpoint}}};
  CHECK_THAT(send_request(any_key).error.message,
             contains("Connection refused"));
  CHECK(send_request(any_key, 50ms).error.message
        == stopped_member.get_url() + ": no response within 50ms");
  CHECK(!send_request(any_key).error);
  CHECK(!send_request(any_key).error);
}

TEST_CASE("a member without a quorum serves no request") {
  std::array<etcd_server, 2> members;
  for (auto& member : members)
    member.start(
      {std::format("--initial-cluster={},{}", members[0].format_member(),
                   members[1].format_member())});
  members[0].wait_until_ready();
  blocking_client send_request{{{members[0].client_endpoint}}};
  etcd::txn quorum_read{{{"key", {}}}, {}, {any_key}};
  REQUIRE(wait_until([&] { return send_request(quorum_read).succeeded; }));
  members[1].server_process.reset();
  CHECK(send_request(quorum_read, 300ms).error.code == errc::unavailable);
  CHECK(send_request(any_key, 300ms).error.code == errc::unavailable);
}

TEST_CASE_METHOD(authenticated_server, "a token that has expired is replaced") {
  blocking_client send_request{client_settings};
  CHECK_THAT(send_request(etcd::range{"/key"}).error.message,
             Catch::Equals(""));
  REQUIRE(server.server_process->await_log("deleted a simple token"));
  CHECK_THAT(send_request(etcd::range{"/key"}).error.message,
             Catch::Equals(""));
  auto granted = send_request(etcd::lease_grant{600s}).etcd_lease;
  CHECK(send_request(etcd::lease_keep_alive{granted}).ttl == 600s);
}

TEST_CASE_METHOD(single_server,
                 "authentication can be enabled while a node runs") {
  server.run();
  client_settings.user = "node";
  client_settings.password_file = server.directory / "password";
  std::ofstream{client_settings.password_file} << "sesame";
  blocking_client send_request{client_settings};
  CHECK_THAT(send_request(etcd::range{"/key"}).error.message,
             Catch::Equals(""));
  server.enable_authentication();
  CHECK_THAT(send_request(etcd::range{"/key"}).error.message,
             Catch::Equals(""));
}

TEST_CASE_METHOD(authenticated_server, "a failed login names its cause") {
  CHECK_THAT(get_read_error().message, contains("permission denied"));
  std::ofstream{client_settings.password_file} << "hunter2";
  blocking_client send_request{client_settings};
  auto login_error = send_request(etcd::range{"/key"}).error;
  CHECK(login_error.code == errc::refused);
  CHECK_THAT(login_error.message,
             contains("invalid user ID or password") && !contains("hunter2"));
  std::ofstream{client_settings.password_file} << "sesame\r\n";
  CHECK(wait_until([&] { return !send_request(etcd::range{"/key"}).error; }));

  client_settings.password_file = server.directory / "missing";
  CHECK_THROWS_WITH(get_read_error(), contains("missing: No such file"));
  client_settings.password_file.clear();
  client_settings.password_env = "SWACTOR_TEST_PASSWORD";
  CHECK_THROWS_WITH(get_read_error(), contains("empty or not set"));
  setenv("SWACTOR_TEST_PASSWORD", "sesame", 1);
  CHECK(!blocking_client{client_settings}(etcd::range{"/key"}).error);
  CHECK_THAT(blocking_client{{{server.client_endpoint}}}(any_key).error.message,
             contains("set etcd.user"));
}

TEST_CASE_METHOD(single_server, "the client and the server verify each other") {
  server.run_with_tls();
  server.create_certificate("untrusted");
  client_settings = {{server.client_endpoint}, server.client_files};
  CHECK_THAT(get_read_error().message, Catch::Equals(""));
  client_settings.tls.ca = server.get_path("untrusted.pem");
  CHECK_THAT(get_read_error().message,
             contains("the server certificate is not trusted"));
  client_settings.tls = {server.get_path("ca.pem"), {}, {}};
  CHECK(get_read_error());
  client_settings.tls.certificate = server.get_path("untrusted.pem");
  client_settings.tls.key = server.get_path("untrusted.key");
  CHECK(get_read_error());
  client_settings.tls.key = server.get_path("client.key");
  CHECK_THROWS_WITH(get_read_error(), contains("etcd.key: cannot use"));
  client_settings.tls.ca = server.get_path("missing.pem");
  CHECK_THROWS_WITH(get_read_error(), contains("missing.pem: No such file"));
}

TEST_CASE_METHOD(single_server,
                 "without a CA file the system's CAs are trusted") {
  server.run_with_tls();
  client_settings = {{server.client_endpoint}, server.client_files};
  client_settings.tls.ca.clear();
  CHECK_THAT(get_read_error().message, contains("is not trusted"));
  setenv("SSL_CERT_FILE", server.client_files.ca.c_str(), 1);
  CHECK_THAT(get_read_error().message, Catch::Equals(""));
  unsetenv("SSL_CERT_FILE");
}

TEST_CASE("the TLS context for etcd allows TLS 1.2 and later") {
  auto context = security::make_etcd_client_context({});
  CHECK(SSL_CTX_get_min_proto_version(context.get()) == TLS1_2_VERSION);
  CHECK(SSL_CTX_get_max_proto_version(context.get()) == 0);
}

TEST_CASE_METHOD(single_server, "a certificate for another host is rejected") {
  server.run_with_tls("DNS:etcd.invalid");
  client_settings = {{server.client_endpoint}, server.client_files};
  CHECK_THAT(get_read_error().message, contains("IP address mismatch"));
}

TEST_CASE_METHOD(single_server,
                 "the CA and the client certificate are reloaded") {
  server.run_with_tls();
  server.create_certificate("current");
  auto install = [&](const std::string& source, const std::string& target) {
    std::ofstream{server.get_path(target)}
      << read_file(server.get_path(source));
  };
  install("current.pem", "trusted.pem");
  blocking_client send_request{
    {{server.client_endpoint},
     {server.get_path("trusted.pem"), server.get_path("current.pem"),
      server.get_path("current.key")}}};
  auto get_error = [&] { return send_request(any_key).error.message; };
  CHECK_THAT(get_error(), contains("the server certificate is not trusted"));
  install("ca.pem", "trusted.pem");
  CHECK(wait_until([&] { return !get_error().contains("is not trusted"); }));
  install("client.pem", "current.pem");
  CHECK(wait_until(
    [&] { return get_error().contains("reload failed: etcd.key"); }));
  install("client.key", "current.key");
  CHECK(wait_until([&] { return get_error().empty(); }));

  // New connections use the last valid files.
  std::filesystem::remove(server.get_path("current.key"));
  server.server_process->send_signal(SIGSTOP);
  CHECK(wait_until([&] {
    return send_request(any_key, 50ms).error.message.contains("reload failed");
  }));
  server.server_process->send_signal(SIGCONT);
  CHECK_THAT(get_error(), Catch::Equals(""));
}

TEST_CASE_METHOD(single_server,
                 "a slow or failing DNS lookup causes no outage") {
  server.run();
  struct name_server {
    std::counting_semaphore<> permits{0};
    std::atomic<int> lookup_count = 0;
  };
  auto dns = std::make_shared<name_server>();
  client_settings.endpoints[0].server.host = "etcd.invalid";
  client_settings.lookup = [dns, host = server.client_endpoint.server.host](
                             const std::string&) -> etcd::dns_cache::result {
    bool is_first = ++dns->lookup_count == 1;
    if (dns->permits.try_acquire_for(test_timeout) && is_first)
      return std::vector{host};
    return std::unexpected{"no such host"};
  };
  blocking_client send_request{client_settings};
  CHECK_THAT(send_request(any_key, 10ms).error.message,
             contains("no response from DNS"));
  CHECK_THAT(send_request(any_key, 10ms).error.message,
             contains("no response from DNS"));
  dns->permits.release();
  CHECK_THAT(send_request(any_key).error.message, Catch::Equals(""));

  // A stall closes the connection. The second lookup blocks, and then fails.
  for (int expected_count : {2, 3}) {
    server.server_process->send_signal(SIGSTOP);
    REQUIRE(wait_until([&] {
      return send_request(any_key, 50ms).error
             && dns->lookup_count == expected_count;
    }));
    server.server_process->send_signal(SIGCONT);
    CHECK_THAT(send_request(any_key).error.message, Catch::Equals(""));
    dns->permits.release();
  }
}

TEST_CASE_METHOD(single_server,
                 "an unresponsive address of a host name is skipped") {
  server.run();
  etcd_server stopped_member;
  stopped_member.client_endpoint.server.port =
    server.client_endpoint.server.port;
  // Another loopback address that is unique to this process.
  stopped_member.client_endpoint.server.host.insert(4, "1");
  stopped_member.run();
  stopped_member.server_process->send_signal(SIGSTOP);
  client_settings.endpoints[0].server.host = "etcd.invalid";
  client_settings.lookup =
    [hosts = lines{stopped_member.client_endpoint.server.host,
                   server.client_endpoint.server.host}](const std::string&) {
      return hosts;
    };
  blocking_client send_request{client_settings};
  CHECK(wait_until([&] { return !send_request(any_key, 200ms).error; }));
}

TEST_CASE_METHOD(single_server,
                 "an error is persistent only if all members fail") {
  server.run();
  // The peer port answers 404.
  CHECK(blocking_client{{{server.peer_endpoint}}}(any_key).error.code
        == errc::refused);
  blocking_client send_request{
    {{server.peer_endpoint, server.client_endpoint}}};
  CHECK(send_request(any_key).error.code == errc::unavailable);
  CHECK(!send_request(any_key).error);
  const auto* learner =
    R"({"code":9,"message":"etcdserver: rpc not supported for learner"})";
  CHECK(etcd::parse_response(400, learner).content.error.code
        == errc::unavailable);
}

TEST_CASE("a response that is not from etcd is an error") {
  for (const auto* body :
       {"", "<html>", "[]", "{}", R"({"header":{"revision":7}})",
        R"({"header":{},"kvs":[{"key":"*"}]})", R"({"header":{},"kvs":[1]})",
        R"({"header":{},"token":"a\r\nb"})"})
    CHECK(etcd::parse_response(200, body).content.error.code == errc::refused);
  CHECK(etcd::parse_response(404, "404 page not found\n").content.error.message
        == "HTTP status 404: 404 page not found");
  CHECK(etcd::parse_response(502, "").content.error.code == errc::unavailable);
}

TEST_CASE("the error formats of old and new gateways are parsed") {
  for (const auto* body :
       {R"({"error":"x","message":"etcdserver: no leader","code":14})",
        R"({"code":14,"message":"etcdserver: no leader"})",
        R"({"error":{"grpc_code":14,"message":"etcdserver: no leader"}})",
        R"({"error":{"code":14,"message":"etcdserver: no leader"}})"}) {
    auto error = etcd::parse_response(503, body).content.error;
    CHECK(error.code == errc::unavailable);
    CHECK(error.message == "etcdserver: no leader");
  }
}
