#pragma once

#include "coordination/coordinator.hpp"
#include "net/address_book.hpp"
#include "net/dialer.hpp"
#include "net/frame_connection.hpp"
#include "net/peer_messages.hpp"
#include "util/error.hpp"
#include "util/ids.hpp"

#include <list>

namespace swactor::net {

/// A peer of the same cluster, for the lifetime of one coordination connection.
struct admitted_peer {
  coordination::member member;
  /// See `hello::link_id`.
  uint64_t link_id = 0;
  /// Set if this node has dialled, and therefore dials the CAF connection too.
  std::optional<address> dialled_address;
};

/// Returns the final rejection of a peer that uses protocol `version`.
util::error make_version_error(uint32_t version, const std::string& own_name);

/// Maintains a coordination connection to every other node: dials the seeds and
/// the addresses that peers announce, validates each peer's `hello`, sends
/// heartbeats, and closes connections that time out. Only the coordination
/// thread uses it.
class peer_manager {
public:
  /// The callbacks may re-enter only `send` and `add_address`.
  class listener {
  public:
    virtual ~listener() = default;

    /// See `coordination::coordinator` for these two.
    virtual std::string get_cluster_identity() const = 0;
    virtual coordination::affiliation
    classify_peer(const coordination::member& peer, std::string_view identity,
                  bool is_seed) = 0;

    /// Starts `dialer::dial`, whose result goes to `on_dialled`.
    virtual void dial(const address& endpoint) = 0;

    virtual void on_connected(const coordination::member& peer) = 0;

    /// Follows `on_connected` once both nodes agree that they are in one
    /// cluster.
    virtual void on_admitted(admitted_peer peer) = 0;

    /// A peer has sent nothing for half a lease, or has resumed sending.
    virtual void on_suspected(const std::string& name, bool is_suspected) = 0;

    virtual void on_disconnected(const std::string& name) = 0;

    virtual void on_message(const std::string& sender,
                            std::string_view bytes) = 0;

    /// The seeds have permanently rejected this node's configuration.
    virtual void on_rejected(const util::error& cause) = 0;

    virtual void log(log_level level, std::string_view text) = 0;
  };

  struct settings {
    coordination::member self;
    /// Empty for a single-node cluster, which rejects all peers.
    std::string cluster_name;
    std::vector<address> seeds;
    coordination::timing timers;
    duration handshake_timeout{};
  };

  /// Further accepted connections are closed while this many await a handshake.
  static constexpr size_t max_pending_connections = 256;

  peer_manager(listener& owner, settings config, time_point now);

  void add_address(const address& endpoint, time_point now) {
    addresses_.add(endpoint, now);
  }

  void on_accepted(std::shared_ptr<connection> client, time_point now);
  void on_dialled(const address& endpoint, dial_result result, time_point now);

  /// Sends to a connected peer, with best effort.
  void send(const std::string& name, std::string_view bytes);

  /// Returns whether the connection to `name` has `link_id`.
  bool is_current(const std::string& name, uint64_t link_id) const;

  void disconnect(const std::string& name, std::string_view reason,
                  time_point now);

  /// Appends one entry for each connection, and returns when `advance` is due.
  time_point prepare_poll(std::vector<pollfd>& entries) const;

  /// Performs the ready I/O, and then runs the due timers.
  /// @param polled The entries of the last `prepare_poll`, after the poll.
  void advance(std::span<const pollfd> polled, time_point now);

private:
  enum class session_stage : uint8_t {
    awaiting_handshake,
    awaiting_confirmation,
    established,
    closed,
  };

  struct session {
    frame_connection connection;
    std::optional<address> dialled_address;
    time_point handshake_deadline;
    session_stage stage = session_stage::awaiting_handshake;
    uint64_t link_id = 0;
    hello peer{};
    time_point last_receive_time{};
    time_point next_heartbeat_time{};
    /// The last time that the peer was classified as of this cluster.
    time_point last_same_cluster_time{};
    /// The local classification of the peer, and the peer's of this node.
    bool is_same_cluster = false;
    bool is_confirmed_by_peer = false;
    bool has_received_heartbeat = false;
    bool is_admitted = false;
    bool is_suspected = false;
    /// Another incarnation that claims the peer's name, and its first attempt.
    util::incarnation claimant{};
    time_point first_claim_time{};
  };

  void receive_frames(session& source);
  void on_frame(session& source, const frame& message);
  void on_handshake(session& source, const handshake& message);
  void on_heartbeat(session& source, const heartbeat& message);

  std::expected<void, util::error> check_hello(session& source,
                                               const handshake& message);
  std::expected<void, util::error> check_name(const session& source);
  bool loses_simultaneous_dial(const session& accepted) const;
  bool update_affiliation(session& source);
  void update_admission(session& source);
  void reject_peer(session& source, const util::error& cause);
  void report_rejection(session& source, const handshake& message);

  void send_handshake(session& target, const util::error& rejection = {});
  void send_heartbeat(session& target, bool include_addresses);
  void establish_session(session& target);
  void close_session(session& target, std::string_view reason);
  void fail_attempt(const address& endpoint, log_level level,
                    const std::string& error, bool is_final = false);

  void run_timers();
  void check_liveness(session& target);
  session* find_session(const std::string& name) const;

  listener& listener_;
  const settings config_;
  address_book addresses_;
  std::mt19937_64 random_;
  /// In the order of `prepare_poll`. Only `advance` erases.
  std::list<session> sessions_;
  std::map<std::string, session*> established_;
  time_point now_;
  time_point last_tick_;
  time_point next_gossip_{};
  /// The identity that the peers were last sent.
  std::string announced_identity_;
  std::string last_rejection_;
};

} // namespace swactor::net
