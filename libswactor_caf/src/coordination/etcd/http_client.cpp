// The only file that includes Beast, which is slow to compile.

#include "coordination/etcd/http_client.hpp"

#include "coordination/etcd/file_watcher.hpp"
#include "security/tls_context.hpp"

#include <format>
#include <thread>
#include <utility>

#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

namespace swactor::coordination::etcd {

namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
namespace ssl = asio::ssl;

using asio::ip::tcp;
using boost::system::error_code;

/// An unencrypted connection uses only the underlying socket.
using connection = ssl::stream<tcp::socket>;

constexpr size_t max_body_bytes = size_t{64} << 20;
constexpr size_t read_buffer_bytes = size_t{64} << 10;

std::shared_ptr<ssl::context> load_tls_context(const tls_config& files) {
  auto native = security::make_etcd_client_context(files);
  // Asio takes over one reference.
  SSL_CTX_up_ref(native.get());
  return std::make_shared<ssl::context>(native.get());
}

bool is_host_name(const std::string& host) {
  error_code error;
  asio::ip::make_address(host, error);
  return error.failed();
}

dns_cache::result look_up_host(const std::string& host) try {
  asio::io_context unused_loop;
  std::vector<std::string> addresses;
  for (const auto& resolved : tcp::resolver{unused_loop}.resolve(host, "0"))
    addresses.push_back(resolved.endpoint().address().to_string());
  return addresses;
} catch (const boost::system::system_error& cause) {
  return std::unexpected{cause.code().message()};
}

std::string serialize_request(const http_client::request& message) {
  auto text = std::format(
    "POST {} HTTP/1.1\r\nHost: {}\r\nContent-Length: {}\r\n", message.path,
    to_string(message.server.server), message.body.size());
  for (const auto& [name, value] : message.headers)
    text += std::format("{}: {}\r\n", name, value);
  return std::format("{}\r\n{}", text, message.body);
}

} // namespace

struct http_client::state {
  state(const tls_config& files, dns_cache::lookup_function lookup)
    : dns(lookup ? std::move(lookup) : look_up_host,
          [this](std::function<void()> work) {
            asio::post(loop, std::move(work));
          }),
      tls_watcher({files.ca, files.certificate, files.key}, [this, files] {
        auto loaded = load_tls_context(files);
        asio::post(loop, [this, loaded] { tls = loaded; });
      }) {}

  asio::io_context loop{1};
  /// Set by the first handler that `loop` runs. A connection keeps its own
  /// reference to the OpenSSL context.
  std::shared_ptr<ssl::context> tls;
  dns_cache dns;
  file_watcher tls_watcher;
  /// The connection pool, by URL. Its size never exceeds the peak number of
  /// concurrent requests.
  std::multimap<std::string, std::unique_ptr<connection>> idle_connections;
  std::jthread thread{[this] {
    auto work_guard = asio::make_work_guard(loop);
    loop.run();
  }};
};

/// One request, from the DNS lookup to its response or its timeout.
class http_client::exchange : public std::enable_shared_from_this<exchange> {
public:
  exchange(state& shared, const request& message,
           std::function<void(response)> done)
    : shared_(shared),
      server_(message.server),
      output_(serialize_request(message)),
      done_(std::move(done)) {
    parser_.body_limit(max_body_bytes);
    input_.reserve(read_buffer_bytes);
  }

  void start(duration timeout) {
    timer_.expires_after(timeout);
    timer_.async_wait([self = shared_from_this(), timeout](error_code) {
      self->fail(std::format("no response{} within {}",
                             self->is_resolving_ ? " from DNS" : "",
                             swactor::to_string(timeout)));
    });
    if (auto pooled = shared_.idle_connections.extract(to_string(server_))) {
      stream_ = std::move(pooled.mapped());
      send_request();
    } else {
      stream_ = std::make_unique<connection>(shared_.loop, *shared_.tls);
      resolve();
    }
  }

private:
  /// Returns a handler that continues with `next`, unless the exchange has
  /// failed. All steps share the handler's type, which limits the
  /// instantiations of Asio's templates.
  std::function<void(error_code, size_t)>
  continue_with(void (exchange::*next)()) {
    return [self = shared_from_this(), next](error_code error, size_t) {
      if (error)
        self->fail(self->describe_error(error));
      else if (self->done_)
        ((*self).*next)();
    };
  }

  void resolve() {
    if (!has_host_name_)
      return connect(std::vector{server_.server.host});
    is_resolving_ = true;
    shared_.dns.resolve(
      server_.server.host,
      [weak = weak_from_this()](const dns_cache::result& lookup_result) {
        if (auto self = weak.lock(); self && self->done_)
          self->connect(lookup_result);
      });
  }

  void connect(const dns_cache::result& lookup_result) {
    is_resolving_ = false;
    if (!lookup_result)
      return fail(std::format("DNS lookup failed: {}", lookup_result.error()));
    first_address_ = lookup_result->front();
    for (const auto& text : *lookup_result)
      addresses_.emplace_back(asio::ip::make_address(text),
                              server_.server.port);
    asio::async_connect(
      stream_->next_layer(), addresses_,
      [next = continue_with(&exchange::start_handshake)](
        error_code error, const tcp::endpoint&) { next(error, 0); });
  }

  void start_handshake() {
    error_code ignored;
    stream_->next_layer().set_option(tcp::no_delay{true}, ignored);
    fcntl(stream_->next_layer().native_handle(), F_SETFD, FD_CLOEXEC);
    if (!server_.uses_tls)
      return send_request();
    auto* tls = stream_->native_handle();
    auto* host = server_.server.host.data();
    if (has_host_name_
          ? SSL_set1_host(tls, host) != 1
              || SSL_ctrl(tls, SSL_CTRL_SET_TLSEXT_HOSTNAME,
                          TLSEXT_NAMETYPE_host_name, host)
                   != 1
          : X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host) != 1)
      return fail("cannot enable TLS verification of the host "
                  + quote(server_.server.host));
    stream_->async_handshake(connection::client,
                             [next = continue_with(&exchange::send_request)](
                               error_code error) { next(error, 0); });
  }

  void send_request() {
    with_stream([this](auto& stream) {
      asio::async_write(stream, asio::buffer(output_),
                        continue_with(&exchange::receive_response));
    });
  }

  void receive_response() {
    with_stream([this](auto& stream) {
      http::async_read(stream, input_, parser_,
                       continue_with(&exchange::complete_request));
    });
  }

  template <class Function>
  void with_stream(Function function) {
    if (server_.uses_tls)
      function(*stream_);
    else
      function(stream_->next_layer());
  }

  void complete_request() {
    if (parser_.keep_alive())
      shared_.idle_connections.emplace(to_string(server_), std::move(stream_));
    finish({parser_.get().result_int(), std::move(parser_.get().body())});
  }

  std::string describe_error(error_code error) {
    if (stream_ && server_.uses_tls)
      if (auto verify_result = SSL_get_verify_result(stream_->native_handle());
          verify_result != X509_V_OK)
        return std::format("the server certificate is not trusted: {}",
                           X509_verify_cert_error_string(verify_result));
    return error.message();
  }

  void fail(const std::string& reason) {
    if (!done_)
      return;
    error_code ignored;
    stream_->next_layer().close(ignored);
    if (has_host_name_) {
      // An address that drops packets would use up the next timeout as well.
      shared_.dns.demote_address(server_.server.host, first_address_);
      shared_.dns.refresh(server_.server.host);
    }
    // The pooled connections to this server are probably broken too.
    shared_.idle_connections.erase(to_string(server_));
    finish({0, reason + shared_.tls_watcher.get_error_suffix()});
  }

  void finish(response result) {
    timer_.cancel();
    std::exchange(done_, nullptr)(std::move(result));
  }

  state& shared_;
  etcd_endpoint server_;
  std::string output_;
  /// Null once the exchange has finished.
  std::function<void(response)> done_;
  asio::steady_timer timer_{shared_.loop};
  bool has_host_name_ = is_host_name(server_.server.host);
  bool is_resolving_ = false;
  /// Empty if the connection is reused.
  std::string first_address_;
  std::vector<tcp::endpoint> addresses_;
  std::unique_ptr<connection> stream_;
  boost::beast::flat_buffer input_;
  http::response_parser<http::string_body> parser_;
};

http_client::http_client(const tls_config& files,
                         dns_cache::lookup_function lookup)
  : state_(std::make_unique<state>(files, std::move(lookup))) {}

http_client::~http_client() {
  state_->loop.stop();
  state_->thread.join();
}

void http_client::post_task(std::function<void()> work) {
  asio::post(state_->loop, std::move(work));
}

void http_client::prefetch_address(const etcd_endpoint& server) {
  if (is_host_name(server.server.host))
    post_task([this, host = server.server.host] { state_->dns.refresh(host); });
}

void http_client::post_request(request message,
                               std::function<void(response)> done) {
  std::make_shared<exchange>(*state_, message, std::move(done))
    ->start(message.timeout);
}

} // namespace swactor::coordination::etcd
