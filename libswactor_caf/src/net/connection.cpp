#include "net/connection.hpp"

#include "net/tls_session.hpp"
#include "runtime/error.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <format>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

namespace swactor::net {

namespace {

/// A server rejects a connection by sending this prefix and the reason in place
/// of its first message. No CAF or coordination message starts with 0x7F.
constexpr std::string_view rejection_prefix = "\x7Fswactor rejected: ";

/// Converts the result of `recv` or `send` to that of a `transport`: 0 if the
/// call would block, and `nullopt` after a close or an error.
std::optional<size_t> to_byte_count(ssize_t result) {
  if (result > 0)
    return static_cast<size_t>(result);
  if (result < 0 && (errno == EAGAIN || errno == EINTR))
    return 0;
  return std::nullopt;
}

} // namespace

connection::connection(tcp_socket socket, origin direction, SSL_CTX* tls)
  : socket_(std::move(socket)),
    descriptor_(socket_.get_descriptor()),
    origin_(direction) {
  if (tls != nullptr)
    tls_ = std::make_unique<tls_session>(*this, *tls);
}

connection::~connection() = default;

short connection::advance_handshake() {
  if (stage_ == stage::tls_handshake && (!tls_ || tls_->advance_handshake()))
    stage_ = origin_ == origin::accepted ? stage::protocol_header : stage::open;
  read_protocol_header();
  if (is_open() || has_failed())
    return 0;
  return tls_ && tls_->needs_write() ? POLLOUT : POLLIN;
}

void connection::read_protocol_header() {
  while (stage_ == stage::protocol_header) {
    auto previous_size = protocol_header_.size();
    if (protocol_header_.starts_with(coordination_preamble)) {
      protocol_header_.erase(0, coordination_preamble.size());
      is_coordination_ = true;
      stage_ = stage::open;
      return;
    }
    auto size =
      previous_size > 0 && coordination_preamble.starts_with(protocol_header_)
        ? coordination_preamble.size()
        : caf_compat::get_basp_handshake_size(protocol_header_);
    if (!size)
      return fail("the peer sent an invalid BASP handshake");
    if (previous_size == *size) {
      stage_ = stage::open;
      return;
    }
    protocol_header_.resize(*size);
    auto byte_count =
      read_stream(std::span{protocol_header_}.subspan(previous_size));
    protocol_header_.resize(previous_size + byte_count.value_or(0));
    if (!byte_count)
      fail({});
    if (byte_count == 0U)
      return;
  }
}

void connection::request_admission(security::access_policy& policy,
                                   security::connection_kind kind) {
  auto result =
    policy.admit_connection({descriptor_, kind, get_peer_certificate()});
  if (result) {
    registration_ = std::move(*result);
    return;
  }
  // The send buffer is empty, so this write is complete.
  if (origin_ == origin::accepted && !result.error().empty())
    write(std::string{rejection_prefix} + result.error());
  fail(std::move(result.error()));
}

std::optional<security::certificate_info>
connection::get_peer_certificate() const {
  return tls_ ? std::optional{tls_->get_peer_certificate()} : std::nullopt;
}

void connection::read_rejection(std::string text) {
  std::array<char, util::max_reason_size> remainder{};
  text.append(remainder.data(), read_stream(remainder).value_or(0));
  if (!text.starts_with(rejection_prefix))
    return fail("the peer's protocol is neither CAF nor TLS");
  fail("the peer rejected the connection: "
       + printable(util::truncate_utf8(
         std::string_view{text}.substr(rejection_prefix.size()))));
}

void connection::fail_with_timeout() {
  fail(has_received_data_ ? "the handshake timed out" : "");
}

void connection::fail(std::string reason) {
  std::scoped_lock guard{mutex_};
  if (stage_.exchange(stage::failed) != stage::failed)
    failure_reason_ = std::move(reason);
}

std::string connection::get_failure_reason() const {
  std::scoped_lock guard{mutex_};
  return failure_reason_;
}

std::string connection::format_failure(const address& endpoint) const {
  if (auto reason = get_failure_reason(); !reason.empty())
    return std::format("no handshake with {}: {}", to_string(endpoint), reason);
  return format_handshake_failure(
    endpoint, has_received_data_ ? "connection closed by peer" : "no response");
}

std::string
connection::format_failure(const address& endpoint,
                           const caf::expected<caf::message>& response) const {
  if (!get_failure_reason().empty())
    return format_failure(endpoint);
  return format_handshake_failure(
    endpoint, response ? "no published actor" : describe(response.error()));
}

int connection::release_socket() {
  return socket_.release();
}

std::optional<size_t> connection::read(std::span<char> buffer) {
  if (protocol_header_.empty()) {
    auto size = read_stream(buffer);
    if (size > 0U && std::exchange(is_rejection_possible_, false)
        && buffer.front() == rejection_prefix.front()) {
      read_rejection({buffer.data(), *size});
      return std::nullopt;
    }
    return size;
  }
  auto byte_count = protocol_header_.copy(buffer.data(), buffer.size());
  protocol_header_.erase(0, byte_count);
  return byte_count;
}

std::optional<size_t> connection::write(std::span<const char> bytes) {
  return tls_ ? tls_->write(bytes) : write_socket(bytes);
}

bool connection::has_buffered_input() const {
  return !protocol_header_.empty() || !unread_bytes_.empty()
         || (tls_ && tls_->has_buffered_input());
}

void connection::begin_close() {
  constexpr unsigned timeout_ms = 2000;
  setsockopt(descriptor_, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms,
             sizeof timeout_ms);
}

void connection::prepare_close() noexcept {
  registration_.reset();
}

std::optional<size_t> connection::read_stream(std::span<char> buffer) {
  return tls_ ? tls_->read(buffer) : read_buffered(buffer);
}

std::optional<size_t> connection::read_buffered(std::span<char> buffer) {
  if (unread_bytes_.empty()) {
    if (std::exchange(is_socket_drained_, false))
      return 0;
    if (buffer.size() >= read_ahead_buffer_.size())
      return read_socket(buffer);
    auto byte_count = read_socket(read_ahead_buffer_);
    if (byte_count.value_or(0) == 0)
      return byte_count;
    unread_bytes_ = std::span{read_ahead_buffer_}.first(*byte_count);
    is_socket_drained_ = *byte_count < read_ahead_buffer_.size();
  }
  auto size = std::min(buffer.size(), unread_bytes_.size());
  std::ranges::copy(unread_bytes_.first(size), buffer.begin());
  unread_bytes_ = unread_bytes_.subspan(size);
  return size;
}

std::optional<size_t> connection::read_socket(std::span<char> buffer) {
  auto byte_count = to_byte_count(
    recv(descriptor_, buffer.data(), buffer.size(), MSG_DONTWAIT));
  if (byte_count > 0U && !std::exchange(has_received_data_, true))
    check_protocol(buffer.front());
  return has_failed() ? std::nullopt : byte_count;
}

std::optional<size_t> connection::write_socket(std::span<const char> bytes) {
  return to_byte_count(::send(descriptor_, bytes.data(), bytes.size(),
                              MSG_DONTWAIT | MSG_NOSIGNAL));
}

void connection::check_protocol(char first_byte) {
  // A BASP server handshake and `coordination_preamble` start with 0, and a
  // BASP client handshake with 1.
  bool is_plain =
    first_byte == 0 || first_byte == 1
    || (origin_ == origin::dialled && first_byte == rejection_prefix.front());
  bool is_tls = first_byte == SSL3_RT_HANDSHAKE || first_byte == SSL3_RT_ALERT;
  if (tls_ ? is_tls : is_plain)
    return;
  if (!is_tls && !is_plain)
    return fail("the peer's protocol is neither CAF nor TLS");
  fail(tls_ ? "the peer uses plain CAF, but TLS is required"
            : "the peer requires TLS, but no certificate is set");
  // A reply in the local protocol lets the peer detect the mismatch too.
  constexpr std::array<char, 7> alert{
    SSL3_RT_ALERT, 3, 3, 0, 2, SSL3_AL_FATAL, SSL_AD_PROTOCOL_VERSION};
  if (origin_ == origin::accepted)
    write_socket(tls_ ? alert : decltype(alert){});
}

std::string format_handshake_failure(const address& endpoint,
                                     std::string_view symptom) {
  return std::format(
    "no handshake with {} ({}); it may be frozen, not a swactor node, an older "
    "release, or built on another version of CAF",
    to_string(endpoint), symptom);
}

} // namespace swactor::net
