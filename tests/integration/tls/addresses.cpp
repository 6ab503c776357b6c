// Host names, IPv6, and nodes that are not dialled where they listen.

#include "integration/tls/fixtures.hpp"
#include "support/tcp_relay.hpp"
#include "util/error.hpp"

#include <format>

using namespace swactor;
using namespace swactor::test;

namespace {

struct address_fixture : tls_cluster {
  /// Overrides the address that the fixture allocates for `id`.
  void set_address(const std::string& id, address endpoint) {
    const_cast<address&>(get_address(id)) = std::move(endpoint);
  }

  std::string format_advertise_key(const std::string& id) {
    return std::format("advertise = '{}'\n", to_string(get_address(id)));
  }

  /// `b` and `c` know only `a`, so they must learn each other's addresses.
  void check_mesh(const std::string& a_keys, const std::string& b_keys,
                  const std::string& c_keys) {
    join_node("a", a_keys);
    join_node("b", std::format("{}{}", b_keys, gpu_label));
    join_node("c", c_keys);
    wait_for_db("b", "c");
  }

  json get_reported_address(const std::string& name) {
    return find_by_name(run_command("a", with_admin_options("status"))["nodes"],
                        name)["address"];
  }
};

} // namespace

TEST_CASE_METHOD(address_fixture,
                 "nodes find each other by host name and over IPv6") {
  std::string host = GENERATE("localhost", "::1");
  use_tls = GENERATE(true, false);
  try {
    std::vector<net::tcp_socket> listeners;
    for (const auto* id : {"a", "b", "c"}) {
      listeners.push_back(net::tcp_socket::listen({host, 0}));
      set_address(id, {host, listeners.back().get_local_port()});
    }
  } catch (const util::error_exception& error) {
    REQUIRE(host == "::1");
    WARN("this system has no IPv6 loopback: " << error.what());
    return;
  }
  check_mesh("", "", "");
  CHECK(get_reported_address("b") == to_string(get_address("b")));
}

TEST_CASE_METHOD(address_fixture,
                 "nodes behind relays are dialled at what they advertise") {
  use_tls = GENERATE(true, false);
  std::map<std::string, tcp_relay> relays;
  for (std::string id : {"a", "b", "c"})
    relays.try_emplace(id, get_address("to-" + id), get_address(id))
      .first->second.open();
  voters = {"to-a"};
  check_mesh(format_advertise_key("to-a"), format_advertise_key("to-b"),
             format_advertise_key("to-c"));
  CHECK(get_reported_address("b") == to_string(get_address("to-b")));
  CHECK(relays.at("a").await_connections(2));
}

TEST_CASE_METHOD(address_fixture, "a node with TLS listens on a wildcard",
                 "[.][network-namespace]") {
  require_own_network();
  std::string wildcard = GENERATE("0.0.0.0", "::");
  for (std::string id : {"a", "b", "c"})
    set_address(id, {wildcard, get_address("to-" + id).port});
  voters = {"to-a"};
  auto& plain_node = launch("a", format_advertise_key("to-a"));
  CHECK(plain_node.await_exit() == 2);
  CHECK_THAT(plain_node.get_stderr(), contains("add a [tls] table"));
  check_mesh(format_advertise_key("to-a"), format_advertise_key("to-b"),
             format_advertise_key("to-c"));
  CHECK(get_reported_address("b") == to_string(get_address("to-b")));
}
