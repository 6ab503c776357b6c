#pragma once

// Adds connections that the library has established to CAF's BASP broker, and
// closes them.

#include "caf_compat/core.hpp"
#include "caf_compat/io/middleman.hpp"

#include <set>
#include <span>

namespace swactor::caf_compat {

/// The byte stream of a connection. No call blocks.
class transport {
public:
  virtual ~transport() = default;

  /// Transfers ownership of the socket to CAF, which polls and closes it.
  virtual int release_socket() = 0;

  /// These return the number of bytes transferred, or `nullopt` after the
  /// connection has closed or failed.
  virtual std::optional<size_t> read(std::span<char> buffer) = 0;
  virtual std::optional<size_t> write(std::span<const char> bytes) = 0;

  /// Tells whether bytes are buffered that polling the socket does not report.
  virtual bool has_buffered_input() const = 0;

  /// CAF has stopped reading, and only flushes pending output. A peer that does
  /// not read that output must not keep the connection, and with it the actor
  /// system, alive forever.
  virtual void begin_close() = 0;

  /// CAF is about to close the socket, whose descriptor may then be reused.
  virtual void prepare_close() noexcept {}
};

/// The component that detects the failure of an idle connection.
enum class liveness_monitor : uint8_t {
  /// CAF, with the program's heartbeat settings.
  middleman,
  /// The library, so that those settings need not agree across a cluster.
  library,
};

/// A peer that announces a longer message loses its connection.
inline constexpr size_t max_message_size = size_t{256} << 20;

/// Returns the minimum size of the BASP client handshake that starts with
/// `prefix`, or `nullopt` if no valid handshake does.
std::optional<size_t> get_basp_handshake_size(std::string_view prefix);

// -- accepted connections -----------------------------------------------------

/// The actor that a port publishes to its clients.
struct published_port {
  caf::actor_addr actor;
  std::set<std::string> interface;
  liveness_monitor monitor;
};

using published_port_ptr = std::shared_ptr<const published_port>;

/// Passes an accepted connection to CAF.
/// @pre `expose_actor` has been called for the actor of `port`.
void add_accepted_connection(caf::actor_system& system,
                             std::shared_ptr<transport> client,
                             published_port_ptr port);

/// Closes all connections that were accepted for `port`.
void close_accepted_connections(caf::actor_system& system,
                                published_port_ptr port);

// -- dialled connections ------------------------------------------------------

struct dialled_connection {
  /// The argument for `close_connection`.
  int64_t id;
  /// Starts CAF's handshake. See `get_published_actor` for the response.
  addressed_request handshake;
};

/// Passes an outgoing connection to CAF.
dialled_connection add_dialled_connection(caf::actor_system& system,
                                          std::shared_ptr<transport> server,
                                          uint16_t port,
                                          liveness_monitor watcher);

/// Returns the actor in a handshake `response`, or null.
handle get_published_actor(const caf::message& response);

/// Returns the interface of that actor, which must not be null.
const std::set<std::string>&
get_published_interface(const caf::message& response);

/// Closes a connection whose handshake has not finished.
void close_connection(caf::actor_system& system, int64_t connection);

/// Closes the connection to a node, which kills the proxies of its actors.
void disconnect(caf::actor_system& system, const caf::node_id& node);

// -- the program's own ports --------------------------------------------------

/// Returns a port on which CAF accepts connections without TLS, if there is
/// one.
std::optional<uint16_t> find_plain_port(caf::actor_system& system);

/// Closes all such ports and their connections. It calls `on_closed` for each,
/// later and on the middleman's thread.
void close_plain_ports(caf::actor_system& system,
                       std::function<void(uint16_t)> on_closed);

} // namespace swactor::caf_compat
