#pragma once

#include "security/certificate.hpp"
#include "swactor/time.hpp"

#include <expected>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace swactor::security {

enum class connection_kind : uint8_t {
  accepted_caf,
  accepted_coordination,
  accepted_http,
  /// From a node to another node, for either protocol.
  dialled_by_node,
  /// From `swactorctl` or `remote_actor`, to a server of any user.
  dialled_by_client,
};

/// A connection whose handshake is complete.
struct connection_request {
  int descriptor = -1;
  connection_kind kind = connection_kind::accepted_caf;
  /// The peer's verified certificate. Empty without TLS.
  std::optional<certificate_info> certificate{};
};

/// Decides which connections an actor system admits, and closes those whose
/// certificates are no longer valid. It is thread-safe, and never blocks on
/// I/O.
class access_policy : public std::enable_shared_from_this<access_policy> {
public:
  /// Keeps a connection registered. Destroy it before the descriptor is closed.
  using registration = std::shared_ptr<const void>;

  /// How often `close_invalid_connections` should be called.
  static constexpr duration check_interval = std::chrono::milliseconds{500};

  /// How long a revoked key keeps its open connections, so that the leader's
  /// publication and the command's response can still use them.
  static constexpr duration revocation_delay = std::chrono::milliseconds{500};

  /// Registers the connection, or returns why it is refused. The reason suits
  /// both ends' logs, and is empty if the peer has closed the connection.
  std::expected<registration, std::string>
  admit_connection(connection_request request);

  /// Without TLS, admits peers of any user and machine while `value` is set.
  void set_insecure(bool value);

  /// Adds to the revoked keys. No key is ever removed.
  void revoke_keys(const std::vector<std::string>& fingerprints,
                   time_point now);

  bool is_revoked(const std::string& fingerprint) const;

  std::vector<std::string> get_revoked_keys() const;

  size_t get_revoked_key_count() const;

  /// Refuses operators and viewers until `deadline`, because the revoked keys
  /// may be out of date. A later call replaces the deadline.
  void defer_clients_until(time_point deadline);

  bool is_deferring_clients(time_point now) const;

  /// Shuts down the connections of revoked keys, and of expired certificates
  /// other than nodes'. Returns one log line for each such certificate.
  ///
  /// A link between nodes outlives its certificate: it may predate a renewal,
  /// and closing all links of a node at once would move its children.
  std::vector<std::string>
  close_invalid_connections(time_point now, std::chrono::sys_seconds wall_time);

private:
  struct open_connection : connection_request {
    bool is_shut_down = false;
  };

  std::optional<std::string>
  check_socket_owner(const connection_request& request) const;

  /// These two need `mutex_`.
  std::optional<std::string>
  check_certificate(const connection_request& request) const;
  std::optional<std::string>
  check_capacity(const connection_request& request) const;

  void remove_connection(std::list<open_connection>::iterator position);

  mutable std::mutex mutex_;
  bool is_insecure_ = false;
  time_point deferral_deadline_{};
  /// For each revoked key's fingerprint, when this process learned of it.
  std::map<std::string, time_point> revoked_keys_;
  std::list<open_connection> connections_;
  std::map<connection_kind, size_t> connection_counts_;
};

} // namespace swactor::security
