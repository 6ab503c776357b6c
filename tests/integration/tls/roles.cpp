// The access of each role, and the revocation and expiry of certificates.

#include "integration/tls/fixtures.hpp"
#include "net/connection.hpp"
#include "security/expiry_logger.hpp"
#include "security/revocation_file.hpp"
#include "security/tls_context.hpp"
#include "support/nodes.hpp"

#include <caf/openssl/publish.hpp>
#include <sys/socket.h>

#include <format>
#include <list>

using namespace swactor;
using namespace swactor::test;

using cli::certificate_kind;

namespace {

struct access_fixture : tls_cluster {
  /// Runs `status --watch`, and returns once it is connected.
  logged_process& watch_status(const std::string& id, const tls_config& files) {
    auto& client = watchers.emplace_back(
      "swactorctl",
      lines{"--connect", to_string(get_address(id)), "--ca", files.ca,
            "--certificate", files.certificate, "--key", files.key, "--json",
            "status", "--watch"},
      directory / std::format("watcher-{}", watchers.size()));
    REQUIRE(wait_until([&] { return client.get_stdout().contains("nodes"); }));
    return client;
  }

  std::string get_connect_error(const std::string& id,
                                const tls_config& files) {
    return run_command(id, "status" + format_tls_options(files), 3)["reason"];
  }

  void launch_with(const std::string& id, const tls_config& files) {
    REQUIRE(launch(id, format_tls_table(files)).await_log("listening on"));
  }

  void revoke(const tls_config& files) {
    run_command("a",
                with_admin_options("revoke " + files.certificate.string()));
  }

  void wait_until_state(const std::string& name, const std::string& state) {
    await_query("a", with_admin_options("status"), [&](json& status) {
      return status["problem"].is_null()
             && find_by_name(status["nodes"], name)["state"] == state;
    });
  }

  tls_config viewer = trusted_ca.issue_files("scraper", test_ca::current,
                                             cli::certificate_kind::viewer);
  tls_config alice = trusted_ca.issue_files("alice@example", test_ca::current,
                                            cli::certificate_kind::client);
  std::list<logged_process> watchers;
};

struct tls_system {
  struct settings : test_config {
    explicit settings(const tls_config& files) : test_config([](auto&) {}) {
      REQUIRE_FALSE(init(*this, files));
    }
  };

  explicit tls_system(const tls_config& files) : config(files) {}

  settings config;
  caf::actor_system system{config};
};

} // namespace

TEST_CASE_METHOD(access_fixture, "a viewer cannot open a node's CAF port") {
  auto& a = join_node("a");
  std::string expected =
    "'scraper' has the role viewer, which opens only the HTTP pages";
  CHECK_THAT(get_connect_error("a", viewer), contains(expected));
  CHECK(a.await_log(expected));
}

TEST_CASE_METHOD(access_fixture,
                 "a viewer cannot open a port that checks no roles") {
  tls_system server{trusted_ca.issue_files("a")};
  auto actor = spawn_in(server.system, []() -> caf::behavior {
    return {[](int32_t value) { return value; }};
  });
  address endpoint{"127.0.0.1",
                   require_value(caf::openssl::publish(actor, 0, "127.0.0.1"))};
  auto can_connect = [&endpoint](const tls_config& files) {
    tls_system caller{files};
    return static_cast<bool>(remote_actor(caller.system, endpoint));
  };
  CHECK_FALSE(can_connect(viewer));
  CHECK(can_connect(admin));
  caf::anon_send_exit(actor, caf::exit_reason::kill);
}

TEST_CASE_METHOD(access_fixture,
                 "an operator cannot open a coordination connection") {
  join_node("a");
  security::tls_context tls{admin, security::tls_role::client};
  net::connection connection{
    net::tcp_socket::connect(get_address("a"), test_timeout),
    net::connection::origin::dialled, tls.get_native_handle()};
  REQUIRE(wait_until([&] { return connection.advance_handshake() == 0; }));
  REQUIRE(connection.write(net::coordination_preamble) > 0U);
  std::array<char, 4> buffer{};
  REQUIRE(wait_until([&] { return !connection.read(buffer); }));
  CHECK_THAT(
    connection.get_failure_reason(),
    contains("'admin' has the role operator, which cannot join as a node"));
}

TEST_CASE_METHOD(access_fixture,
                 "a revocation closes connections, and outlives restarts") {
  join_node("a");
  join_node("b");
  join_node("c").stop_with_signal(SIGTERM);
  auto& on_a = watch_status("a", alice);
  auto& on_b = watch_status("b", alice);
  auto& unaffected = watch_status("b", admin);
  revoke(alice);
  CHECK(on_a.await_exit() == 3);
  CHECK(on_b.await_exit() == 3);
  CHECK_FALSE(unaffected.has_exited());
  auto is_revoked = contains("'alice@example' is revoked");
  CHECK_THAT(get_connect_error("b", alice), is_revoked);
  // Node b has only its own copy while there is no leader.
  REQUIRE(get_process("b").stop_with_signal(SIGTERM) == 0);
  kill_node("a");
  launch_with("b", trusted_ca.issue_files("b"));
  CHECK_THAT(get_connect_error("b", alice), is_revoked);
  // Node c has missed the revocation, and node a has only its store.
  REQUIRE(std::filesystem::remove(directory / "data/a/revoked-keys"));
  join_node("a");
  launch_with("c", trusted_ca.issue_files("c"));
  CHECK(run_ctl("c", "status" + format_tls_options(alice)).exit_code == 3);
  await_query("c", with_admin_options("whereis app"));
  CHECK_THAT(get_connect_error("c", alice), is_revoked);
}

TEST_CASE_METHOD(access_fixture,
                 "a revoked node is disconnected until it has a new key") {
  auto a_files = trusted_ca.issue_files("a");
  auto b_files = trusted_ca.issue_files("b");
  launch_with("a", a_files);
  launch_with("b", b_files);
  wait_until_state("b", "up");
  CHECK_THAT(
    run_refused_command(
      "a", with_admin_options("revoke " + a_files.certificate.string())),
    contains("is no majority"));
  CHECK(
    run_ctl("a", with_admin_options("revoke " + admin.ca.string())).exit_code
    == 2);
  revoke(b_files);
  wait_until_state("b", "down");
  CHECK(get_process("b").await_log("the certificate 'b' is revoked"));
  trusted_ca.issue_files("b");
  wait_until_state("b", "up");
}

TEST_CASE_METHOD(access_fixture,
                 "expiry closes an operator's connection, but no link") {
  using security::certificate_role;
  auto policy = std::make_shared<security::access_policy>();
  std::chrono::sys_seconds expiry{1000s};
  auto listener = net::tcp_socket::listen(get_address("a"));
  auto role =
    GENERATE(certificate_role::cluster_operator, certificate_role::node);
  auto socket = net::tcp_socket::connect(get_address("a"), test_timeout);
  auto registration = policy->admit_connection(
    {socket.get_descriptor(), security::connection_kind::accepted_caf,
     security::certificate_info{"'x'", role, "", expiry}});
  REQUIRE(registration.has_value());
  CHECK(policy->close_invalid_connections({}, expiry).empty());
  bool is_link = role == certificate_role::node;
  CHECK(policy->close_invalid_connections({}, expiry + 1s).empty() == is_link);
  CHECK((send(socket.get_descriptor(), "x", 1, MSG_NOSIGNAL) == 1) == is_link);
}

TEST_CASE("an expiry is logged once a day from 30 days ahead") {
  std::map<log_level, size_t> line_counts;
  security::expiry_logger logger{
    "it", "renew it",
    [&](log_level level, std::string_view) { ++line_counts[level]; }};
  std::chrono::sys_seconds expiry{std::chrono::days{100}};
  for (auto now = expiry - std::chrono::days{40}; now <= expiry; now += 1h)
    logger.check_expiry(expiry, now);
  CHECK(line_counts[log_level::warning] == 30);
  CHECK(line_counts[log_level::error] == 1);
}

TEST_CASE("the expiry of a CA is that of the issuer in use") {
  test_ca issuer{"new CA", {-1h, 48h}};
  auto files = issuer.issue_files("a");
  std::ofstream{files.ca, std::ios::app}
    << read_file(test_ca{"old CA"}.issue_files("b").ca);
  auto identity =
    security::load_credentials(files, security::tls_role::node).identity;
  CHECK(std::chrono::round<std::chrono::hours>(identity.ca_expiry
                                               - identity.certificate.expiry)
          .count()
        == 47);
}

TEST_CASE("a torn line in the file of revoked keys loses no later key") {
  temp_directory directory;
  auto file = directory / "data" / "revoked-keys";
  lines keys{std::string(64, 'a'), std::string(64, 'b')};
  CHECK(security::read_revoked_keys(file).empty());
  CHECK(security::append_revoked_keys(file, {keys[0]}));
  std::ofstream{file, std::ios::app} << "0123";
  CHECK(security::append_revoked_keys(file, {keys[1]}));
  CHECK(security::read_revoked_keys(file) == keys);
}
