#include "net/tcp_socket.hpp"

#include "net/poller.hpp"

#include <catch2/catch.hpp>

#include <fcntl.h>

using namespace swactor;
using namespace std::literals;

using net::tcp_socket;

TEST_CASE("sockets report their endpoints, and close on exec") {
  auto listener = tcp_socket::listen({"127.0.0.1", 0});
  auto client =
    tcp_socket::connect({"127.0.0.1", listener.get_local_port()}, 10s);
  pollfd entry{listener.get_descriptor(), POLLIN, 0};
  net::poll_until({&entry, 1}, boot_clock::now() + 10s);
  auto server = listener.accept().value();
  CHECK(server.get_peer_host() == "127.0.0.1");
  CHECK(server.get_local_port() == listener.get_local_port());
  for (const auto* socket : {&listener, &client, &server})
    CHECK(fcntl(socket->get_descriptor(), F_GETFD) == FD_CLOEXEC);
}

TEST_CASE("an empty host does not resolve to loopback") {
  CHECK_THROWS_WITH(tcp_socket::listen({"", 0}),
                    Catch::Contains("the host is empty"));
}
