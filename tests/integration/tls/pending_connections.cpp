// Unauthenticated connections to a node.

#include "integration/tls/fixtures.hpp"
#include "net/handshake_server.hpp"

#include <openssl/ssl.h>
#include <sys/socket.h>

using namespace swactor;
using namespace swactor::test;

namespace {

/// A TCP client that sends raw bytes.
class raw_client {
public:
  explicit raw_client(const address& endpoint, std::string_view bytes = {})
    : socket_(net::tcp_socket::connect(endpoint, test_timeout)) {
    ::send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  int descriptor() const {
    return socket_.get_descriptor();
  }

  /// Waits until the node closes the connection.
  [[nodiscard]] bool wait_until_closed() const {
    return wait_until([this] {
      std::array<char, 4096> bytes{};
      auto size = recv(descriptor(), bytes.data(), bytes.size(), MSG_DONTWAIT);
      return size == 0 || (size < 0 && errno != EAGAIN);
    });
  }

private:
  net::tcp_socket socket_;
};

/// Returns the header of a BASP client handshake with a payload of `length`
/// bytes.
std::string make_handshake_header(uint32_t length) {
  std::string header(32, '\0');
  header[0] = 1;
  for (size_t i = 0; i < 4; ++i)
    header[7 - i] = static_cast<char>(length >> (8 * i));
  return header;
}

/// Performs a TLS handshake with any or no certificate, and verifies nothing.
raw_client connect_with_tls(const address& endpoint,
                            const std::optional<tls_config>& files,
                            int max_version = TLS1_3_VERSION) {
  security::x509::unique_handle<SSL_CTX, SSL_CTX_free> context{
    SSL_CTX_new(TLS_client_method())};
  SSL_CTX_set_max_proto_version(context.get(), max_version);
  if (files) {
    SSL_CTX_use_certificate_chain_file(context.get(),
                                       files->certificate.c_str());
    SSL_CTX_use_PrivateKey_file(context.get(), files->key.c_str(),
                                SSL_FILETYPE_PEM);
  }
  raw_client client{endpoint};
  security::x509::unique_handle<SSL, SSL_free> session{SSL_new(context.get())};
  SSL_set_fd(session.get(), client.descriptor());
  SSL_connect(session.get());
  return client;
}

} // namespace

TEST_CASE_METHOD(
  tls_cluster,
  "a client with a malformed handshake or message is disconnected") {
  use_tls = false;
  auto listener = net::tcp_socket::listen(get_address("capture"));
  logged_process client{
    "swactorctl",
    {"--connect", to_string(get_address("capture")), "status"},
    directory / "captured"};
  std::optional<net::tcp_socket> captured;
  std::string handshake;
  REQUIRE(wait_until([&] {
    if (auto accepted = listener.accept())
      captured.emplace(std::move(*accepted));
    std::array<char, 1024> bytes{};
    if (auto size = recv(captured ? captured->get_descriptor() : -1,
                         bytes.data(), bytes.size(), MSG_DONTWAIT);
        size > 0)
      handshake.append(bytes.data(), static_cast<size_t>(size));
    return handshake.size() > 32;
  }));
  join_node("a");
  for (const auto& malformed :
       {handshake + make_handshake_header(0xFFFFFFFF),
        handshake + std::string(32, 'x'),
        make_handshake_header(40) + std::string(40, 'x'),
        make_handshake_header(40) + std::string(40, '\xFF'),
        make_handshake_header(40) + std::string(40, '\0')})
    CHECK(raw_client{get_address("a"), malformed}.wait_until_closed());
  run_command("a", "status");
}

TEST_CASE_METHOD(tls_cluster,
                 "a node logs why a client's TLS handshake failed") {
  auto& a = join_node("a");
  auto expect_rejection = [&](const raw_client& client,
                              std::string_view reason) {
    CAPTURE(reason);
    CHECK(client.wait_until_closed());
    CHECK(a.await_log(reason));
  };
  const auto& port = get_address("a");
  expect_rejection(connect_with_tls(port, {}),
                   "the peer's certificate is missing");
  expect_rejection(
    connect_with_tls(port, trusted_ca.issue_files("old", test_ca::past)),
    "the peer's certificate 'old' has expired");
  expect_rejection(
    connect_with_tls(port, trusted_ca.issue_files("new", test_ca::future)),
    "the peer's certificate 'new' is not yet valid");
  expect_rejection(connect_with_tls(port, admin, TLS1_2_VERSION),
                   "does not support TLS 1.3");
}

TEST_CASE_METHOD(tls_cluster,
                 "idle, slow and malformed connections do not block peers") {
  use_tls = GENERATE(true, false);
  auto& a = join_node("a");
  join_node("b", gpu_label);
  auto before = wait_for_db("b");
  const lines payloads{"",
                       "\x16\x03\x01",
                       make_handshake_header(20),
                       make_handshake_header(0xFFFFFFFF),
                       "GET / HTTP/1.1\r\n\r\n",
                       "\x16" + std::string(9000, '\xFF')};
  std::list<raw_client> clients;
  for (size_t i = 0; i < 3 * net::handshake_server::max_pending_count; ++i)
    clients.emplace_back(get_address("a"),
                         i % 2 == 0 ? "" : payloads[i / 2 % 6]);
  join_node("c");
  for (const auto& client : clients)
    REQUIRE(client.wait_until_closed());
  CHECK(wait_for_db("b", "c") == before);
  CHECK_THAT(a.get_stderr(),
             contains("neither CAF nor TLS") && !contains("lost the link"));
  CHECK(std::ranges::count(a.get_stderr(), '\n') < 40);
  raw_client idle_client{get_address("a")};
  CHECK(a.stop_with_signal(SIGTERM) == 0);
}
