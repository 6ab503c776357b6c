#pragma once

#include "caf_compat/io/connections.hpp"
#include "net/tcp_socket.hpp"
#include "security/access_policy.hpp"

#include <array>
#include <atomic>
#include <mutex>

struct ssl_ctx_st;

namespace swactor::net {

/// The first bytes of a coordination connection, in place of the BASP handshake
/// of a CAF client. No BASP client handshake starts with a zero byte.
inline constexpr std::string_view coordination_preamble{
  "\0swactor coordination\n", 22};

/// A non-blocking TCP or TLS connection that records why it failed. One thread
/// at a time performs I/O; any thread may query the state and the failure
/// reason.
class connection final : public caf_compat::transport {
public:
  enum class origin : uint8_t { dialled, accepted };

  /// @param tls The TLS context, or null for plain TCP.
  connection(tcp_socket socket, origin direction, ssl_ctx_st* tls);

  ~connection() override;

  /// Advances the TLS handshake and, on an accepted connection, reads the whole
  /// protocol header (a BASP handshake or `coordination_preamble`).
  /// @returns the events to poll for, or 0 once the connection is open or has
  ///   failed.
  short advance_handshake();

  /// Registers an open connection with `policy`, or fails it. The peer of an
  /// accepted connection receives the reason, and reports it through its own
  /// `get_failure_reason`.
  void request_admission(security::access_policy& policy,
                         security::connection_kind kind);

  /// Returns the certificate of an open connection's peer, if it uses TLS.
  std::optional<security::certificate_info> get_peer_certificate() const;

  /// Fails the connection because its handshake deadline has passed.
  void fail_with_timeout();

  int get_descriptor() const noexcept {
    return descriptor_;
  }

  bool is_open() const noexcept {
    return stage_ == stage::open;
  }

  bool has_failed() const noexcept {
    return stage_ == stage::failed;
  }

  /// Returns whether an accepted connection began with `coordination_preamble`,
  /// which `read` does not return.
  bool is_coordination() const noexcept {
    return is_coordination_;
  }

  bool has_received_data() const noexcept {
    return has_received_data_;
  }

  /// Returns why the connection failed, or "" if the peer only closed it or
  /// sent nothing.
  std::string get_failure_reason() const;

  /// Formats the error of a BASP handshake with `endpoint`, whose `response`
  /// from CAF contains no actor.
  std::string format_failure(const address& endpoint,
                             const caf::expected<caf::message>& response) const;

  /// Formats the error of a connection to `endpoint` that failed before CAF
  /// took it over.
  std::string format_failure(const address& endpoint) const;

  // caf_compat::transport
  int release_socket() override;
  std::optional<size_t> read(std::span<char> buffer) override;
  std::optional<size_t> write(std::span<const char> bytes) override;
  bool has_buffered_input() const override;
  void begin_close() override;
  void prepare_close() noexcept override;

private:
  enum class stage : uint8_t { tls_handshake, protocol_header, open, failed };

  class tls_session;

  /// Keeps only the first `reason`. It is empty for a plain close or a silent
  /// peer.
  void fail(std::string reason);

  void read_protocol_header();
  void read_rejection(std::string text);
  std::optional<size_t> read_stream(std::span<char> buffer);
  std::optional<size_t> read_buffered(std::span<char> buffer);
  std::optional<size_t> read_socket(std::span<char> buffer);
  std::optional<size_t> write_socket(std::span<const char> bytes);
  void check_protocol(char first_byte);

  tcp_socket socket_;
  /// Declared after `socket_`, so that it is destroyed first.
  security::access_policy::registration registration_;
  int descriptor_;
  origin origin_;
  std::unique_ptr<tls_session> tls_;
  std::atomic<stage> stage_ = stage::tls_handshake;
  bool has_received_data_ = false;
  /// On a dialled connection, set until the first application byte arrives.
  bool is_rejection_possible_ = origin_ == origin::dialled;
  bool is_coordination_ = false;
  /// The bytes of the protocol header that CAF has not read yet.
  std::string protocol_header_;
  /// CAF reads each header and each payload separately, so reading ahead saves
  /// system calls.
  std::array<char, 8192> read_ahead_buffer_;
  std::span<char> unread_bytes_;
  /// Set if the last `recv` emptied the socket, which saves the next `recv`.
  bool is_socket_drained_ = false;
  mutable std::mutex mutex_;
  std::string failure_reason_;
};

/// Formats the error for a peer that accepts but does not complete a handshake.
std::string format_handshake_failure(const address& endpoint,
                                     std::string_view symptom);

} // namespace swactor::net
