// Beast and Asio are slow to compile, so no header includes them.

#include "http/server.hpp"

#include "net/tcp_socket.hpp"
#include "security/descriptor_budget.hpp"
#include "security/tls_context.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

// Boost 1.74 uses <utility> without including it.
#include <format>
#include <list>
#include <thread>
#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <openssl/x509v3.h>

namespace swactor::http {

namespace {

namespace asio = boost::asio;
namespace beast_http = boost::beast::http;

using asio::ip::tcp;
using boost::system::error_code;

constexpr const char* content_security_policy =
  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
  "connect-src 'self'; base-uri 'none'; form-action 'none'; "
  "frame-ancestors 'none'; require-trusted-types-for 'script'";

/// Returns an Asio context that shares ownership of `native`.
asio::ssl::context share_context(SSL_CTX* native) {
  SSL_CTX_up_ref(native);
  return asio::ssl::context{native};
}

/// Returns the host of a `Host` header, without brackets and port.
std::string parse_host_header(std::string_view header) {
  return util::to_lower(header.starts_with('[')
                          ? header.substr(1, header.find(']') - 1)
                          : header.substr(0, header.find(':')));
}

/// A percent sign without two hex digits is copied unchanged.
std::string percent_decode(std::string_view text) {
  std::string result;
  for (size_t index = 0; index < text.size(); ++index) {
    uint8_t byte = 0;
    const auto* digits = text.data() + index + 1;
    bool is_encoded =
      text[index] == '%' && index + 2 < text.size()
      && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    result += is_encoded ? static_cast<char>(byte) : text[index];
    index += is_encoded ? 2 : 0;
  }
  return result;
}

request parse_target(std::string_view target) {
  auto query_start = target.find('?');
  return {std::string{target.substr(0, query_start)},
          query_start == std::string_view::npos
            ? ""
            : percent_decode(target.substr(query_start + 1))};
}

} // namespace

response response::make_text(unsigned status, std::string_view line) {
  return {.status = status,
          .body = std::make_shared<std::string>(printable(line) + '\n')};
}

class server::listener {
public:
  void accept_next();

  /// Prevents DNS rebinding: another site can resolve its name to this address,
  /// but cannot make a browser send a different `Host` header.
  bool is_allowed_host(const std::string& host) {
    error_code parse_error;
    asio::ip::make_address(host, parse_error);
    return !parse_error || host == "localhost"
           || std::ranges::contains(host_names, host, util::to_lower)
           || (tls
               && X509_check_host(
                    SSL_CTX_get0_certificate(tls->get_native_handle()),
                    host.data(), host.size(), 0, nullptr)
                    == 1);
  }

  /// Has no log sink, because the node's own port logs each reload.
  std::optional<security::tls_context> tls;
  std::shared_ptr<security::access_policy> policy;
  std::vector<std::string> host_names;
  handler request_handler;
  asio::io_context loop{1};
  tcp::acceptor acceptor{loop};
  asio::steady_timer retry_timer{loop};
  /// In the order of acceptance.
  std::list<std::weak_ptr<connection>> connections;
  std::thread thread;
};

/// Lives for as long as an operation or a responder refers to it.
class server::connection : public std::enable_shared_from_this<connection> {
public:
  connection(listener& owner, tcp::socket socket)
    : owner_(owner), socket_(std::move(socket)), close_timer_(owner.loop) {
    parser_.header_limit(max_request_size);
    if (!owner.tls)
      return;
    auto context = share_context(owner.tls->get_native_handle());
    tls_stream_.emplace(socket_, context);
    // A health check has no certificate.
    SSL_set_verify(tls_stream_->native_handle(), SSL_VERIFY_PEER,
                   security::verify_with_viewers);
  }

  void start() {
    set_close_timeout(request_timeout);
    if (!tls_stream_)
      return read_request();
    tls_stream_->async_handshake(asio::ssl::stream_base::server,
                                 [self = shared_from_this()](error_code error) {
                                   error ? self->drain_and_close()
                                         : self->read_request();
                                 });
  }

  bool is_open() const {
    return socket_.is_open();
  }

  void close() {
    registration_.reset();
    error_code ignored;
    socket_.close(ignored);
  }

private:
  void visit_stream(auto action) {
    tls_stream_ ? action(*tls_stream_) : action(socket_);
  }

  void set_close_timeout(duration timeout) {
    close_timer_.expires_after(timeout);
    close_timer_.async_wait([weak = weak_from_this()](error_code cancelled) {
      if (auto self = weak.lock(); self && !cancelled)
        self->close();
    });
  }

  void read_request() {
    visit_stream([this](auto& stream) {
      beast_http::async_read_header(
        stream, input_, parser_,
        [self = shared_from_this()](error_code error, size_t) {
          self->on_request(error);
        });
    });
  }

  void on_request(error_code error) {
    set_close_timeout(response_timeout);
    if (!is_open())
      return;
    if (auto rejection = validate_request(error))
      return write_response(std::move(*rejection));
    auto target = parser_.get().target();
    auto parsed = parse_target({target.data(), target.size()});
    if (tls_stream_) {
      auto* certificate =
        SSL_get0_peer_certificate(tls_stream_->native_handle());
      parsed.is_anonymous = certificate == nullptr;
      if (auto rejection = parsed.is_anonymous
                             ? std::nullopt
                             : request_admission(*certificate)) {
        // A health check gets what it would get without a certificate.
        if (parsed.path != "/healthz" && parsed.path != "/readyz")
          return write_response(std::move(*rejection));
        parsed.is_anonymous = true;
      }
    }
    owner_.request_handler(
      parsed, [self = shared_from_this()](response result) mutable {
        // Only the server's thread may use or destroy the connection.
        auto& loop = self->owner_.loop;
        asio::post(loop, [self = std::move(self), result] {
          self->write_response(result);
        });
      });
  }

  std::optional<response> request_admission(X509& certificate) {
    auto& policy = *owner_.policy;
    auto info = security::inspect_certificate(certificate);
    auto result =
      policy.admit_connection({socket_.native_handle(),
                               security::connection_kind::accepted_http, info});
    if (!result)
      return response::make_text(
        policy.is_revoked(info.key_fingerprint) ? 403 : 503, result.error());
    registration_ = std::move(*result);
    return std::nullopt;
  }

  std::optional<response> validate_request(error_code error) {
    if (error == beast_http::error::header_limit
        || error == beast_http::error::buffer_overflow)
      return response::make_text(
        431,
        std::format("the request header exceeds {} bytes", max_request_size));
    if (error)
      return response::make_text(400,
                                 "invalid HTTP request: " + error.message());
    const auto& header = parser_.get();
    auto host = parse_host_header(std::string{header[beast_http::field::host]});
    // Load balancers check health in HTTP/1.0, which needs no host.
    if (host.empty() ? header.version() != 10 : !owner_.is_allowed_host(host))
      return response::make_text(
        421, std::format("the Host header {} does not name this node; use its "
                         "IP address, or the host of node.http",
                         quote(host)));
    if (header.method() != beast_http::verb::get
        && header.method() != beast_http::verb::head)
      return response::make_text(
        405, "this server is read-only: only GET and HEAD are allowed");
    if (!parser_.is_done())
      return response::make_text(413, "a request must not have a body");
    return std::nullopt;
  }

  void write_response(response result) {
    body_ = std::move(result.body);
    output_.result(result.status);
    output_.keep_alive(false);
    output_.content_length(body_->size());
    output_.set(beast_http::field::content_type,
                std::string{result.content_type});
    output_.set(beast_http::field::age,
                std::to_string(result.age / std::chrono::seconds{1}));
    output_.set(beast_http::field::allow, "GET, HEAD");
    output_.set(beast_http::field::cache_control, "no-store");
    output_.set("Content-Security-Policy", content_security_policy);
    output_.set("Cross-Origin-Resource-Policy", "same-origin");
    output_.set("Referrer-Policy", "no-referrer");
    output_.set("X-Content-Type-Options", "nosniff");
    if (parser_.get().method() != beast_http::verb::head)
      output_.body() = {body_->data(), body_->size()};
    visit_stream([this](auto& stream) {
      beast_http::async_write(stream, output_,
                              [self = shared_from_this()](error_code, size_t) {
                                self->drain_and_close();
                              });
    });
  }

  /// Closing a socket with unread input resets the connection, and the client
  /// may lose the end of the response. So this drains the input for up to 1 s.
  void drain_and_close() {
    constexpr size_t max_drain_size = size_t{8} * max_request_size;
    body_.reset();
    error_code ignored;
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
    set_close_timeout(std::chrono::seconds{1});
    asio::async_read(socket_,
                     asio::dynamic_buffer(drained_input_, max_drain_size),
                     [self = shared_from_this()](error_code, size_t) {});
  }

  listener& owner_;
  tcp::socket socket_;
  /// Declared after `socket_`, so that it is destroyed first.
  security::access_policy::registration registration_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_stream_;
  asio::steady_timer close_timer_;
  boost::beast::flat_buffer input_{max_request_size};
  beast_http::request_parser<beast_http::empty_body> parser_;
  std::shared_ptr<const std::string> body_;
  beast_http::response<beast_http::span_body<const char>> output_;
  std::string drained_input_;
};

void server::listener::accept_next() {
  // Asio's accept lacks `SOCK_CLOEXEC`, so its sockets would leak into
  // subprocesses.
  acceptor.async_wait(tcp::acceptor::wait_read, [this](error_code) {
    int descriptor =
      accept4(acceptor.native_handle(), nullptr, nullptr, SOCK_CLOEXEC);
    if (descriptor < 0 && (errno == EAGAIN || errno == ECONNABORTED))
      return accept_next();
    tcp::socket socket{loop};
    error_code error;
    if (descriptor >= 0 && socket.assign(tcp::v6(), descriptor, error))
      ::close(descriptor);
    if (!socket.is_open()) {
      // Without free descriptors, an immediate retry would fail too.
      retry_timer.expires_after(std::chrono::milliseconds{100});
      return retry_timer.async_wait([this](error_code) { accept_next(); });
    }
    std::erase_if(connections, [](const auto& weak) {
      auto client = weak.lock();
      return !client || !client->is_open();
    });
    if (connections.size() >= std::min(
          max_connections, security::get_descriptor_budget().pending_count))
      if (auto oldest = connections.front().lock())
        oldest->close();
    auto accepted = std::make_shared<connection>(*this, std::move(socket));
    connections.push_back(accepted);
    accepted->start();
    accept_next();
  });
}

server::server(const address& endpoint, const std::optional<tls_config>& tls,
               std::vector<std::string> host_names)
  : listener_(std::make_unique<listener>()) {
  if (tls)
    listener_->tls.emplace(tls, security::tls_role::node);
  listener_->host_names = std::move(host_names);
  // Asio needs the protocol only to report endpoints, which nothing queries.
  listener_->acceptor.assign(tcp::v6(),
                             net::tcp_socket::listen(endpoint).release());
}

server::~server() {
  stop();
}

void server::start(handler request_handler,
                   std::shared_ptr<security::access_policy> policy) {
  listener_->policy = std::move(policy);
  listener_->request_handler = std::move(request_handler);
  listener_->accept_next();
  listener_->thread = std::thread{[this] { listener_->loop.run(); }};
}

void server::stop() {
  listener_->loop.stop();
  if (listener_->thread.joinable())
    listener_->thread.join();
}

} // namespace swactor::http
