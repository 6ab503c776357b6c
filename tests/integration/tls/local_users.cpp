// Without TLS, the kernel reports the user of the peer's socket.

#include "integration/tls/fixtures.hpp"
#include "net/tcp_socket.hpp"
#include "node/client.hpp"
#include "security/socket_owner.hpp"
#include "support/nodes.hpp"
#include "util/error.hpp"

#include <poll.h>
#include <sys/fsuid.h>

using namespace swactor;
using namespace swactor::test;

using net::tcp_socket;

namespace {

constexpr uid_t other_uid = 54321;

/// Runs `action` so that the sockets it creates belong to `uid`.
auto run_as_user(uid_t uid, auto action) {
  struct uid_guard {
    ~uid_guard() {
      setfsuid(geteuid());
    }
  } guard;
  setfsuid(uid);
  return action();
}

bool can_switch_user() {
  // An invalid uid only reads the current one.
  return run_as_user(other_uid, [] {
    return static_cast<uid_t>(setfsuid(static_cast<uid_t>(-1))) == other_uid;
  });
}

/// Returns true, and makes CTest report a skip, unless `can_switch_user()`.
bool skip_without_other_user() {
  if (can_switch_user())
    return false;
  WARN("SKIPPED: sockets of another user need CAP_SETUID");
  return true;
}

net::tcp_socket accept_connection(const net::tcp_socket& listener) {
  pollfd entry{listener.get_descriptor(), POLLIN, 0};
  REQUIRE(poll(&entry, 1, static_cast<int>(test_timeout / 1ms)) == 1);
  return listener.accept().value();
}

void check_socket_owners(const std::string& listen_host,
                         const std::string& dial_host) {
  CAPTURE(listen_host, dial_host);
  bool can_switch = can_switch_user();
  uid_t server_uid = can_switch ? other_uid : geteuid();
  uid_t client_uid = can_switch ? other_uid + 1 : geteuid();
  auto listener = run_as_user(
    server_uid, [&] { return net::tcp_socket::listen({listen_host, 0}); });
  std::optional client = run_as_user(client_uid, [&] {
    return net::tcp_socket::connect({dial_host, listener.get_local_port()},
                                    test_timeout);
  });
  CHECK(security::get_server_uid(client->get_descriptor()) == server_uid);
  auto server =
    run_as_user(server_uid, [&] { return accept_connection(listener); });
  CHECK(security::get_server_uid(client->get_descriptor()) == server_uid);
  CHECK(security::get_client_uid(server.get_descriptor()) == client_uid);
  client.reset();
  CHECK_FALSE(security::get_client_uid(server.get_descriptor()).has_value());
}

struct plain_system {
  test_config config{[](auto& target) { init(target); }};
  caf::actor_system system{config};
};

std::string get_error_as_other_user(const address& node) try {
  plain_system caller;
  auto client = run_as_user(other_uid, [&] {
    return node_impl::client{caller.system, node, test_timeout};
  });
  return client.execute(protocol::status_request{}, test_timeout)
    .error_or({})
    .message;
} catch (const util::error_exception& error) {
  return error.what();
}

} // namespace

TEST_CASE("both ends of a connection have owners, and a closed end has none") {
  check_socket_owners("127.0.0.1", "127.0.0.1");
}

TEST_CASE("socket owners are found for IPv6 and mapped addresses",
          "[.][network-namespace]") {
  require_own_network();
  check_socket_owners("::1", "::1");
  check_socket_owners("::", "127.0.0.1");
  check_socket_owners("127.0.0.1", "::ffff:127.0.0.1");
}

TEST_CASE_METHOD(process_cluster,
                 "another user needs insecure to reach a node") {
  if (skip_without_other_user())
    return;
  start({"a"});
  CHECK_THAT(get_error_as_other_user(get_address("a")),
             contains("uid 54321 is not allowed")
               && contains("insecure = true"));
  CHECK(get_process("a").await_log("uid 54321 is not allowed"));
  // `trees` follows the keys of [cluster].
  trees = "insecure = true\n" + trees;
  start({"a"});
  CHECK(get_error_as_other_user(get_address("a")).empty());
}

TEST_CASE("another user cannot reach a published actor") {
  if (skip_without_other_user())
    return;
  plain_system server;
  auto actor = spawn_in(server.system, []() -> caf::behavior {
    return {[](int32_t value) { return value; }};
  });
  auto port = require_value(publish(actor, {"127.0.0.1", 0}));
  CHECK_THAT(get_error_as_other_user({"127.0.0.1", port.port}),
             contains("uid 54321 is not allowed"));
  caf::anon_send_exit(actor, caf::exit_reason::kill);
}

TEST_CASE_METHOD(process_cluster,
                 "a node refuses a voter's port that another user holds") {
  if (skip_without_other_user())
    return;
  auto listener = run_as_user(
    other_uid, [&] { return net::tcp_socket::listen(get_address("a")); });
  CHECK(launch("b").await_log("uid 54321 is not allowed"));
}
