// A node inside a program that has ports, settings and actors of its own.

#include "caf_compat/core.hpp"
#include "caf_compat/io/connections.hpp"
#include "coordination/ids.hpp"
#include "integration/tls/fixtures.hpp"
#include "node/client.hpp"
#include "node/host_actor.hpp"
#include "protocol/reliable_channel.hpp"
#include "support/nodes.hpp"
#include "support/tcp_relay.hpp"
#include "util/codec.hpp"
#include "util/strings.hpp"

#include <caf/io/middleman.hpp>
#include <caf/openssl/publish.hpp>
#include <caf/openssl/remote_actor.hpp>

#include <format>

#ifdef __SANITIZE_ADDRESS__
#  include <sanitizer/lsan_interface.h>
#endif

using namespace swactor;
using namespace swactor::test;

namespace {

const address any_port{"127.0.0.1", 0};

caf::behavior echo_behavior() {
  return {[](const std::string& text) { return text; }};
}

struct test_program {
  struct settings : test_config {
    settings(const std::optional<tls_config>& tls, bool has_short_timeouts)
      : test_config([](auto&) {}) {
      REQUIRE_FALSE(init(*this, tls));
      std::string group =
        CAF_MAJOR_VERSION >= 1 ? "caf.middleman" : "middleman";
      if (has_short_timeouts) {
        set(group + ".heartbeat-interval", caf::timespan{2ms});
        set(group + ".connection-timeout", caf::timespan{1ms});
      }
    }
  };

  explicit test_program(std::optional<tls_config> files = {},
                        bool has_short_timeouts = false)
    : tls(std::move(files)), config(tls, has_short_timeouts) {
#ifdef __SANITIZE_ADDRESS__
    // CAF 0.17 leaks its broker whenever heartbeats are on.
    if (has_short_timeouts)
      __lsan_ignore_object(caf_compat::get_broker(system).get());
#endif
  }

  ~test_program() {
    caf::anon_send_exit(echo_actor, caf::exit_reason::kill);
  }

  /// Starts the only voter of a cluster.
  caf::expected<node> start(bool insecure = false) {
    return node::start(
      system,
      {.name = "a",
       .listen = listen,
       .data_dir = data_directory / "data",
       .cluster = cluster_config{"test", {listen}, 1s, insecure},
       .tls = tls},
      {}, {.log = [this](log_level level, std::string_view text) {
        if (level == log_level::error)
          errors.add(text);
      }});
  }

  uint16_t open_plain_port() {
    return require_value(
      system.middleman().publish(echo_actor, 0, "127.0.0.1"));
  }

  bool can_reach_plain_port(uint16_t port) {
    auto found = system.middleman().remote_actor("127.0.0.1", port);
    return found
           && require_value(
                request_blocking<std::string>(*found, std::string{"hi"}))
                == "hi";
  }

  std::optional<tls_config> tls;
  temp_directory data_directory;
  address listen = allocate_address();
  trace errors;
  settings config;
  caf::actor_system system{config};
  caf::actor echo_actor = spawn_in(system, echo_behavior);
};

template <class T>
std::string get_error_text(const caf::expected<T>& result) {
  return result ? "none" : describe(result.error());
}

} // namespace

TEST_CASE("a node and its actor system must agree on TLS") {
  test_ca trusted_ca;
  test_program plain;
  plain.tls = trusted_ca.issue_files("a");
  CHECK_THAT(get_error_text(plain.start()),
             contains("its actor system has none; pass the node's tls to"));
  test_program secure{plain.tls};
  secure.tls = trusted_ca.issue_files("b");
  CHECK_THAT(get_error_text(secure.start()), contains("other TLS files"));
  secure.tls.reset();
  CHECK_THAT(get_error_text(secure.start()), contains("the node has none"));
}

TEST_CASE("a program publishes its own actors through TLS") {
  test_ca trusted_ca;
  test_program server{trusted_ca.issue_files("a")};
  test_program caller{trusted_ca.issue_files("b")};
  test_program plain;
  auto running = require_value(server.start());
  auto port = require_value(publish(server.echo_actor, any_port));
  address endpoint{any_port.host, port.port};
  auto found = require_value(remote_actor(caller.system, endpoint));
  for (size_t size : {size_t{2}, size_t{65'536}, size_t{3'000'001}}) {
    std::string text(size, 'x');
    text.back() = 'y';
    CHECK((require_value(request_blocking<std::string>(found, text)) == text));
  }
  CHECK(get_errc(remote_actor<typed_counter>(caller.system, endpoint))
        == errc::wrong_type);
  CHECK_THAT(get_error_text(remote_actor(plain.system, endpoint)),
             contains("the peer requires TLS"));
  port = {};
  CHECK_THAT(get_error_text(remote_actor(caller.system, endpoint)),
             contains("cannot connect"));
}

TEST_CASE("the library's TLS and that of CAF's own calls reach each other") {
  test_ca trusted_ca;
  test_program server{trusted_ca.issue_files("a")};
  auto caf_port =
    require_value(caf::openssl::publish(server.echo_actor, 0, "127.0.0.1"));
  auto library_port = require_value(publish(server.echo_actor, any_port));
  auto running = require_value(server.start());
  test_program one{trusted_ca.issue_files("b")};
  test_program other{one.tls};
  for (const auto& found :
       {require_value(remote_actor(one.system, {any_port.host, caf_port})),
        require_value(caf::openssl::remote_actor(other.system, "127.0.0.1",
                                                 library_port.port))})
    CHECK(require_value(request_blocking<std::string>(found, std::string{"hi"}))
          == "hi");
}

TEST_CASE("without TLS a program publishes only on loopback",
          "[.][network-namespace]") {
  require_own_network();
  test_program plain;
  CHECK_THAT(get_error_text(publish(plain.echo_actor, {"0.0.0.0", 0})),
             contains("is not a loopback address"));
  auto port = require_value(publish(plain.echo_actor, any_port));
  CHECK(test_program{}.can_reach_plain_port(port.port));
}

TEST_CASE("a plain port beside a TLS node needs insecure") {
  test_ca trusted_ca;
  test_program server{trusted_ca.issue_files("a")};
  auto port = server.open_plain_port();
  CHECK_THAT(get_error_text(server.start()),
             contains(std::format("plain CAF port {} bypasses", port)));
  auto running = require_value(server.start(true));
  REQUIRE_FALSE(running.wait_until_joined(test_timeout));
  CHECK(test_program{}.can_reach_plain_port(port));
}

TEST_CASE("a plain port that opens beside a running TLS node is closed") {
  test_ca trusted_ca;
  test_program server{trusted_ca.issue_files("a")};
  auto running = require_value(server.start());
  auto port = server.open_plain_port();
  CHECK_THAT(util::join(server.errors.take_lines(1)),
             contains(std::format("plain CAF port {}", port)));
  CHECK_FALSE(test_program{}.can_reach_plain_port(port));
  CHECK_FALSE(running.wait_until_joined(test_timeout));
}

TEST_CASE("a program's plain ports outlast a node without TLS") {
  test_program server;
  auto early = server.open_plain_port();
  auto running = require_value(server.start());
  auto late = server.open_plain_port();
  REQUIRE_FALSE(running.wait_until_joined(test_timeout));
  CHECK(test_program{}.can_reach_plain_port(early));
  REQUIRE_FALSE(running.stop());
  CHECK(test_program{}.can_reach_plain_port(late));
}

TEST_CASE("a client is served many times, whatever CAF's timeouts, until the "
          "node stops") {
  test_ca trusted_ca;
  auto files = GENERATE(true, false)
                 ? std::optional{trusted_ca.issue_files("a")}
                 : std::nullopt;
  bool has_short_server_timeouts = GENERATE(true, false);
  test_program server{files, has_short_server_timeouts};
  test_program caller{files, !has_short_server_timeouts};
  const protocol::status_request status;
  // The second run finds the port free, and the first one's client gone.
  for (int run = 0; run < 2; ++run) {
    auto running = require_value(server.start());
    node_impl::client client{caller.system, server.listen, test_timeout};
    REQUIRE_FALSE(running.wait_until_joined(test_timeout));
    for (int i = 0; i < 50; ++i)
      REQUIRE(
        client.execute(status, test_timeout).error_or({}).message.empty());
    REQUIRE_FALSE(running.stop());
    for (int i = 0; i < 2; ++i)
      CHECK_THAT(client.execute(status, test_timeout).error_or({}).message,
                 contains("the connection was lost"));
  }
}

TEST_CASE("a client distinguishes a stopped node from another actor") {
  test_program server;
  test_program caller;
  auto get_client_error = [&](const caf::actor& link) {
    auto port = require_value(publish(link, any_port));
    node_impl::client client{
      caller.system, {any_port.host, port.port}, test_timeout};
    auto error =
      client.execute(protocol::status_request{}, test_timeout).error_or({});
    CHECK(error.code == errc::unreachable);
    return error.message;
  };
  CHECK_THAT(get_client_error(server.echo_actor),
             contains("not a swactor node"));
  // A stopping node may still be connected after its registry has exited.
  auto registry = spawn_in(server.system, [] {});
  REQUIRE(wait_until([&] {
    return caf_compat::has_exited(
      caf::actor_cast<caf_compat::handle>(registry));
  }));
  auto link = caf_compat::make_inline_actor(
    server.system, [registry](caf_compat::mailbox_element_ptr request,
                              caf_compat::execution_context*) {
      caf::actor_cast<caf_compat::handle>(registry)->get()->enqueue(
        std::move(request), nullptr);
    });
  CHECK_THAT(
    get_client_error(caf::actor_cast<caf::actor>(link)),
    contains("the connection was lost; the command may have taken effect"));
  caf_compat::end_inline_actor(link, {});
}

TEST_CASE("a connection beside a half-closed one is never left unanswered") {
  test_program server;
  test_program caller;
  auto running = require_value(server.start());
  REQUIRE_FALSE(running.wait_until_joined(test_timeout));
  auto relay_address = allocate_address();
  tcp_relay relay{relay_address, server.listen};
  relay.open();
  auto get_status_error = [](const node_impl::client& client) {
    return client.execute(protocol::status_request{}, test_timeout)
      .error_or({})
      .message;
  };
  node_impl::client first{caller.system, relay_address, test_timeout};
  REQUIRE(get_status_error(first).empty());
  relay.close_client_connections();
  REQUIRE(wait_until([&] { return !get_status_error(first).empty(); }));
  // CAF 0.17 switches to the new connection. CAF 1 cannot, so the node closes
  // it.
  CHECK_THAT(get_status_error({caller.system, server.listen, test_timeout}),
             Catch::Equals("") || contains("the connection was lost"));
}

TEST_CASE_METHOD(tls_cluster,
                 "a program ends though its peer has stopped reading") {
  auto& a = join_node("a");
  test_program caller{admin};
  node_impl::client client{caller.system, get_address("a"), test_timeout};
  a.send_signal(SIGSTOP);
  protocol::call_request oversized_command;
  oversized_command.text.resize(30'000'000);
  CHECK(client.execute(oversized_command, 100ms).error_or({}).code
        == errc::unreachable);
}

TEST_CASE_METHOD(in_process_cluster,
                 "a host accepts commands only from members") {
  add_type("worker");
  start({"a", "b"});
  auto local_node_actor =
    require_value(remote_actor(get_system("a"), voter_address));
  auto& a = *dynamic_cast<node_impl::node_actor&>(
               *caf::actor_cast<caf::abstract_actor*>(local_node_actor))
               .node;
  // The two commands differ only in their sender.
  auto send_command_from = [&](caf::actor_system& sender_system,
                               const std::string& child) {
    auto link = caf::actor_cast<caf_compat::handle>(
      require_value(remote_actor(sender_system, voter_address)));
    auto [spawner, request] = caf_compat::make_remote_spawn_request(
      sender_system, link->node(), node_impl::host_actor::spawn_name, link);
    auto host = require_value(caf_compat::request_blocking(
                                sender_system, spawner, test_timeout, request))
                  .get_as<caf_compat::handle>(0);
    std::vector<protocol::host_command> commands{protocol::start_command{
      child, fencing_token{1}, {}, make_remote_child(child).options()}};
    auto bytes =
      util::encode(protocol::frame{.session = {{},
                                               coordination::epoch{UINT64_MAX},
                                               number(a.lease.get_lease_id())},
                                   .chunks = {util::encode(commands)}});
    auto sender =
      caf_compat::make_inline_actor(sender_system, [](auto, auto) {});
    for (const auto& receiver : {link, host}) {
      caf_compat::send(
        sender, receiver,
        caf::make_message(detail::packet_atom_v, std::string{"b"},
                          number(node_impl::topic::host), bytes));
      require_value(
        caf_compat::request_blocking(sender_system, receiver, test_timeout,
                                     caf_compat::make_info_request()));
    }
    caf_compat::end_inline_actor(sender, {});
  };
  send_command_from(get_system("outsider"), "unauthorized");
  send_command_from(get_system("b"), "authorized");
  CHECK(log.take_lines(1).front() == "start authorized");
}
