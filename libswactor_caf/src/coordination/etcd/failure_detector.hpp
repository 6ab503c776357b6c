#pragma once

#include "coordination/etcd/context.hpp"
#include "coordination/ids.hpp"
#include "util/ids.hpp"

namespace swactor::coordination::etcd {

/// Tracks the connectivity between nodes, which etcd cannot observe. The leader
/// pings all nodes, and a node that receives no pings tells the others that it
/// suspects the leader. Safety does not depend on this class: it only decides
/// which node is evicted and which node leads.
class failure_detector {
public:
  explicit failure_detector(context& ctx) : ctx_(ctx) {}

  void on_peer_connected(const member& peer);

  void on_peer_disconnected(const std::string& name);

  /// Returns whether the sender announces a change in etcd.
  [[nodiscard]] bool handle_message(const std::string& sender_name,
                                    std::string_view bytes);

  /// Makes the connected peers read etcd now, which replaces a watch.
  void announce_change();

  /// Keeps the leader from granting this node a lease. A suspended node answers
  /// no ping, so the leader evicts it unless it resumes in time.
  void announce_suspension();

  /// Tracks the nodes of a new `context::snapshot`, and drops the state of all
  /// others that are not connected.
  void observe_snapshot();

  /// Sends the pings or suspicions that are due.
  void advance(bool is_leader);

  bool is_connected(const member& node) const;

  /// Returns for how long an expected ping or pong of `node` has been missing.
  duration get_time_since_heartbeat(const member& node) const;

  /// Tells whether `node` has recently answered this leader's ping.
  bool is_responsive(const member& node) const;

  /// Tells whether another node leads and its pings have timed out.
  bool is_leader_suspected() const;

  /// Tells whether this node may campaign against the leader: a majority of the
  /// registered nodes, including this node, must suspect the leader.
  bool can_replace_leader() const;

  /// Tells whether a majority of the registered nodes is unresponsive.
  bool is_majority_unresponsive() const;

private:
  enum class message_kind : uint8_t {
    none,
    ping,
    pong,
    leader_suspected,
    etcd_changed,
    suspended
  };

  struct peer_message {
    message_kind kind = message_kind::none;
    /// The epoch of the leader that the sender knows.
    coordination::epoch epoch{};

    bool operator==(const peer_message&) const = default;

    SWACTOR_FIELDS(kind, epoch)
  };

  struct peer_state {
    time_point last_heartbeat_time;
    time_point last_pong_time = time_point::min();
    /// The epoch of the leader that the peer suspects, and when it last
    /// reported that.
    epoch suspected_epoch{};
    time_point last_suspicion_time = time_point::min();
  };

  peer_state& get_or_create_peer(util::incarnation incarnation);
  void broadcast(const peer_message& message);

  bool is_recent(time_point time) const {
    return time > ctx_.now - ctx_.timers.get_suspicion_timeout();
  }

  template <class Predicate>
  bool holds_for_majority(Predicate predicate) const;

  context& ctx_;
  std::map<std::string, util::incarnation> connected_peers_;
  /// Every incarnation that is connected, is registered or has a lease.
  std::map<util::incarnation, peer_state> peers_;
  peer_message periodic_message_;
  time_point next_broadcast_time_;
};

} // namespace swactor::coordination::etcd
