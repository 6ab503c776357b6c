#pragma once

#include "caf_compat/core.hpp"
#include "net/peer_manager.hpp"
#include "node/node_actor.hpp"

namespace swactor::node_impl {

/// Maintains a direct CAF connection to each admitted peer, since only a direct
/// connection makes CAF report the loss of a node. The node that dialled the
/// coordination connection also dials the CAF connection, and the loss of
/// either closes both. Runs inside the link actor.
class caf_link_manager {
public:
  caf_link_manager(node_actor& owner, std::shared_ptr<net::dialer> dialer);

  caf::message_handler get_handlers();

  void add_peer(net::admitted_peer admitted);

  void remove_peer(const std::string& name);

  void remove_all_peers();

  /// Starts and times out connection attempts. Returns the next deadline.
  time_point advance(time_point now);

private:
  struct link {
    net::admitted_peer peer;
    /// Identifies the current attempt, so that results of others are ignored.
    uint64_t attempt = 0;
    bool is_dialling = false;
    bool is_established = false;
    /// When the attempt times out, or else when the next one starts.
    time_point deadline = never;
    /// The peer's link actor. Null before the BASP handshake.
    handle remote_actor{};
    std::string last_error{};
  };

  void dial(link& target, time_point now);
  void on_dialled(link& target, net::dial_result result);
  void on_hello(uint32_t version, const std::string& bytes,
                const handle& registry);
  void send_hello(const link& target);
  void set_remote_actor(link& target, handle remote_actor);
  void fail_attempt(link& target, const std::string& error);
  void close_connection(link& target);

  /// Wraps `callback` so that it runs only during the current attempt of
  /// `target`.
  template <class Callback>
  auto bind_to_attempt(const link& target, Callback callback);

  node_actor& owner_;
  node_context& node_;
  std::shared_ptr<net::dialer> dialer_;
  std::map<std::string, link> links_;
  uint64_t attempt_count_ = 0;
};

} // namespace swactor::node_impl
