#include "caf_compat/io/connections.hpp"

#include "caf_compat/core.hpp"

#include <caf/all.hpp>
#include <caf/io/basp_broker.hpp>
#include <caf/io/middleman.hpp>
#include <caf/io/network/default_multiplexer.hpp>
#include <caf/io/network/doorman_impl.hpp>
#include <caf/io/network/stream_impl.hpp>

#include <future>

namespace swactor::caf_compat {

namespace {

namespace basp = caf::io::basp;
namespace network = caf::io::network;

using caf::io::basp_broker;
using caf::io::connection_handle;

#if CAF_MAJOR_VERSION >= 1
constexpr char timeout_key[] = "caf.middleman.connection-timeout";
#else
constexpr char timeout_key[] = "middleman.connection-timeout";
#endif

/// Lets CAF's stream read and write through a transport.
struct transport_policy {
  explicit transport_policy(std::shared_ptr<transport> source)
    : bytes(std::move(source)) {}

  static network::rw_state to_rw_state(std::optional<size_t> transferred,
                                       size_t& count) {
    count = transferred.value_or(0);
    return transferred ? network::rw_state::success
                       : network::rw_state::failure;
  }

  auto read_some(size_t& count, int, void* buffer, size_t size) const {
    return to_rw_state(bytes->read({static_cast<char*>(buffer), size}), count);
  }

  auto write_some(size_t& count, int, const void* data, size_t size) const {
    return to_rw_state(bytes->write({static_cast<const char*>(data), size}),
                       count);
  }

  bool must_read_more(int, size_t) const {
    return bytes->has_buffered_input();
  }

  std::shared_ptr<transport> bytes;
};

/// The broker's side of a connection. CAF's own scribe allocates any length
/// that a peer announces; this one allocates only for bytes that have arrived.
class transport_scribe : public caf::io::scribe {
public:
  using buffer = decltype(caf::io::new_data_msg::buf);

  transport_scribe(caf::actor_system& system, int socket,
                   std::shared_ptr<transport> bytes, liveness_monitor watcher,
                   published_port_ptr port = nullptr)
    : scribe(connection_handle::from_int(socket)),
      accepted_port(std::move(port)),
      transport_(bytes),
      stream_(static_cast<network::default_multiplexer&>(
                system.middleman().backend()),
              socket, std::move(bytes)) {
    if (watcher == liveness_monitor::library)
      last_seen_override_ =
        caf::actor_clock::time_point::max()
        - caf::get_or(system.config(), std::string{timeout_key},
                      caf::defaults::middleman::connection_timeout);
  }

  ~transport_scribe() override {
    transport_->prepare_close();
  }

  /// Consumes the bytes that the transport has buffered.
  void read_buffered_input() {
    if (!detached())
      stream_.handle_event(network::operation::read);
  }

  /// The broker only ever asks for an exact size.
  void configure_read(caf::io::receive_policy::config policy) override {
    expected_size_ = policy.second;
    read_next_chunk();
    if (!std::exchange(is_started_, true)) {
      stream_.start(this);
      update_last_seen();
    }
  }

  bool consume(execution_context* context, const void*, size_t) override {
    bool is_chunked = expected_size_ > chunk_size;
    if (is_chunked) {
      partial_message_.append_range(rd_buf());
      if (partial_message_.size() < expected_size_) {
        read_next_chunk();
        return true;
      }
      rd_buf() = std::exchange(partial_message_, {});
    }
    bool keep_reading =
      scribe::consume(context, rd_buf().data(), rd_buf().size());
    if (is_chunked)
      rd_buf() = buffer{};
    if (expected_size_ > max_message_size)
      io_failure(context, network::operation::read);
    if (detached())
      return false;
    if (last_seen_override_)
      update_last_seen();
    return keep_reading;
  }

  void ack_writes(bool enable) override {
    stream_.ack_writes(enable);
  }

  buffer& wr_buf() override {
    return stream_.wr_buf();
  }

  buffer& rd_buf() override {
    return stream_.rd_buf();
  }

  void flush() override {
    stream_.flush(this);
  }

  void graceful_shutdown() override {
    stream_.graceful_shutdown();
    detach(&stream_.backend(), false);
  }

  std::string addr() const override {
    auto found = network::remote_addr_of_fd(stream_.fd());
    return found ? *found : std::string{};
  }

  uint16_t port() const override {
    auto found = network::remote_port_of_fd(stream_.fd());
    return found ? *found : uint16_t{0};
  }

  void add_to_loop() override {
    stream_.activate(this);
  }

  void remove_from_loop() override {
    stream_.passivate();
    transport_->begin_close();
  }

  const published_port_ptr accepted_port;

private:
  static constexpr size_t chunk_size = 65536;

  void read_next_chunk() {
    stream_.configure_read(caf::io::receive_policy::exactly(
      std::min(expected_size_ - partial_message_.size(), chunk_size)));
  }

  /// Sets the start of the connection timeout. The broker leaves `last_seen`
  /// unset while it dials, and would drop a handshake that is pending at a
  /// heartbeat tick.
  void update_last_seen() {
    auto& broker = static_cast<basp_broker&>(*parent());
    if (auto found = broker.ctx.find(hdl()); found != broker.ctx.end())
      found->second.last_seen =
        last_seen_override_.value_or(broker.clock().now());
  }

  std::shared_ptr<transport> transport_;
  network::stream_impl<transport_policy> stream_;
  std::optional<caf::actor_clock::time_point> last_seen_override_;
  size_t expected_size_ = 0;
  buffer partial_message_;
  bool is_started_ = false;
};

/// Lists a broker's ports or connections, which are protected members.
struct servant_access : caf::io::abstract_broker {
  template <class Handle>
  static auto get_all(caf::io::abstract_broker& broker) {
    using map = std::unordered_map<Handle, decltype(ptr_of(Handle{}))>;
    map& (abstract_broker::*get)(Handle) = &servant_access::get_map;
    return map{(broker.*get)(Handle{})};
  }
};

/// Runs `task` on the broker's thread, between two of its messages.
void post_to_broker(caf::actor_system& system,
                    std::function<void(basp_broker&)> task) {
  system.middleman().backend().post(
    [broker = get_broker(system), task = std::move(task)] {
      if (!has_exited(broker))
        task(*static_cast<basp_broker*>(broker->get()));
    });
}

/// CAF has no call to close a connection, so this does what its broker would.
void close_connection(basp_broker& broker, connection_handle connection) {
  broker.connection_cleanup(connection, caf::sec::none);
  broker.close(connection);
}

/// Consumes the client's handshake, and closes the connection if it did not
/// become the route. CAF 1 ignores a second connection from a node, even if the
/// first is dead. The peer would use the ignored connection as its route, and
/// in turn ignore the connections that this node dials, for many seconds.
void finish_basp_handshake(basp_broker& broker, transport_scribe& scribe) {
  scribe.read_buffered_input();
  if (!scribe.detached() && !broker.instance.tbl().lookup_direct(scribe.hdl()))
    close_connection(broker, scribe.hdl());
}

bool is_node_id(std::string_view bytes) {
  caf::node_id id;
#if CAF_MAJOR_VERSION >= 1
  caf::binary_deserializer source{bytes.data(), bytes.size()};
  bool is_read = source.apply(id);
#else
  caf::binary_deserializer source{nullptr, bytes.data(), bytes.size()};
  bool is_read = !source(id);
#endif
  return is_read && source.remaining() == 0 && id;
}

std::map<uint16_t, caf::io::accept_handle>
get_plain_ports(basp_broker& broker) {
  std::map<uint16_t, caf::io::accept_handle> result;
  for (const auto& [id, doorman] :
       servant_access::get_all<caf::io::accept_handle>(broker))
    // The OpenSSL module's doormen are of a subclass.
    if (auto& acceptor = *doorman;
        typeid(acceptor) == typeid(network::doorman_impl))
      result.emplace(doorman->port(), id);
  return result;
}

} // namespace

std::optional<size_t> get_basp_handshake_size(std::string_view prefix) {
  // The header has the message type in byte 0, the payload size in bytes 4 to
  // 7, and two zero actor ids in bytes 16 to 31. The payload is a node id.
  static_assert(basp::header_size == 32);
  constexpr size_t max_payload_size = 1024;
  if (!prefix.empty()
      && prefix[0] != static_cast<char>(basp::message_type::client_handshake))
    return std::nullopt;
  if (prefix.size() < basp::header_size)
    return basp::header_size;
  size_t payload_size = 0;
  for (char byte : prefix.substr(4, 4))
    payload_size = payload_size << 8 | static_cast<unsigned char>(byte);
  if (payload_size == 0 || payload_size > max_payload_size
      || prefix.find_first_not_of('\0', 16) < basp::header_size)
    return std::nullopt;
  if (auto payload = prefix.substr(basp::header_size);
      payload.size() == payload_size && !is_node_id(payload))
    return std::nullopt;
  return basp::header_size + payload_size;
}

void add_accepted_connection(caf::actor_system& system,
                             std::shared_ptr<transport> client,
                             published_port_ptr port) {
  auto socket = client->release_socket();
  auto scribe = caf::make_counted<transport_scribe>(
    system, socket, std::move(client), port->monitor, port);
  post_to_broker(system, [scribe](basp_broker& broker) {
    // The server handshake names the actor of a port. No listener has port 0.
    constexpr uint16_t placeholder_port = 0;
    forget_disconnected_nodes(broker);
    broker.add_scribe(caf::io::scribe_ptr{scribe});
    broker.set_context(scribe->hdl());
    broker.instance.add_published_actor(
      placeholder_port, caf::actor_cast<handle>(scribe->accepted_port->actor),
      scribe->accepted_port->interface);
    broker.instance.write_server_handshake(&broker.parent().backend(),
                                           scribe->wr_buf(), placeholder_port);
    broker.instance.remove_published_actor(placeholder_port);
    scribe->flush();
    scribe->configure_read(caf::io::receive_policy::exactly(basp::header_size));
    // CAF never frees a connection that closes in the event-loop iteration that
    // added it.
    post_to_broker(broker.system(), [scribe](basp_broker& later) {
      finish_basp_handshake(later, *scribe);
    });
  });
}

void close_accepted_connections(caf::actor_system& system,
                                published_port_ptr port) {
  post_to_broker(system, [port = std::move(port)](basp_broker& broker) {
    for (const auto& [id, scribe] :
         servant_access::get_all<connection_handle>(broker))
      if (const auto* library_scribe =
            dynamic_cast<transport_scribe*>(scribe.get());
          library_scribe != nullptr && library_scribe->accepted_port == port)
        close_connection(broker, id);
  });
}

dialled_connection add_dialled_connection(caf::actor_system& system,
                                          std::shared_ptr<transport> server,
                                          uint16_t port,
                                          liveness_monitor watcher) {
  post_to_broker(system, forget_disconnected_nodes);
  auto socket = server->release_socket();
  caf::io::scribe_ptr scribe = caf::make_counted<transport_scribe>(
    system, socket, std::move(server), watcher);
  return {socket,
          {get_broker(system),
           caf::make_message(caf::connect_atom_v, std::move(scribe), port)}};
}

handle get_published_actor(const caf::message& response) {
  return response.match_elements<caf::node_id, handle, std::set<std::string>>()
           ? response.get_as<handle>(1)
           : nullptr;
}

const std::set<std::string>&
get_published_interface(const caf::message& response) {
  return response.get_as<std::set<std::string>>(2);
}

void close_connection(caf::actor_system& system, int64_t connection) {
  post_to_broker(system, [connection](basp_broker& broker) {
    // The id is a file descriptor, which may be another connection's by now.
    auto found = broker.ctx.find(connection_handle::from_int(connection));
    if (found != broker.ctx.end() && found->second.callback)
      close_connection(broker, found->first);
  });
}

void disconnect(caf::actor_system& system, const caf::node_id& node) {
  post_to_broker(system, [node](basp_broker& broker) {
    if (auto found = broker.instance.tbl().lookup_direct(node))
      close_connection(broker, *found);
  });
}

std::optional<uint16_t> find_plain_port(caf::actor_system& system) {
  auto promise = std::make_shared<std::promise<std::optional<uint16_t>>>();
  auto response = promise->get_future();
  post_to_broker(system, [promise](basp_broker& broker) {
    auto ports = get_plain_ports(broker);
    promise->set_value(ports.empty() ? std::nullopt
                                     : std::optional{ports.begin()->first});
  });
  return response.wait_for(std::chrono::seconds{5}) == std::future_status::ready
           ? response.get()
           : std::nullopt;
}

void close_plain_ports(caf::actor_system& system,
                       std::function<void(uint16_t)> on_closed) {
  post_to_broker(
    system, [on_closed = std::move(on_closed)](basp_broker& broker) {
      for (const auto& [port, doorman] : get_plain_ports(broker)) {
        broker.instance.remove_published_actor(port);
        broker.close(doorman);
        for (auto connection : broker.connections())
          if (auto local =
                network::local_port_of_fd(static_cast<int>(connection.id()));
              local && *local == port)
            close_connection(broker, connection);
        on_closed(port);
      }
    });
}

} // namespace swactor::caf_compat
