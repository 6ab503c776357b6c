#pragma once

#include "coordination/ids.hpp"
#include "coordination/store_snapshot.hpp"
#include "swactor/address.hpp"
#include "swactor/ids.hpp"
#include "swactor/log.hpp"
#include "swactor/time.hpp"
#include "swactor/voter_status.hpp"
#include "util/error.hpp"
#include "util/ids.hpp"

#include <optional>
#include <vector>

namespace swactor::coordination {

/// One incarnation of a node.
struct member {
  std::string name;
  swactor::address address;
  util::incarnation incarnation{};

  SWACTOR_FIELDS(name, address, incarnation)
};

/// A node's right to run exclusive children. A name has at most one at a time.
struct lease {
  lease_id id{};
  member holder;
  duration length{};

  SWACTOR_FIELDS(id, holder, length)
};

/// Sets a key of the store, or erases it if there is no value.
struct store_change {
  std::string key;
  std::optional<std::string> value;

  SWACTOR_FIELDS(key, value)
};

/// The initial state of a new leader.
struct leader_snapshot {
  coordination::epoch epoch{};
  /// Holds every write that was ever reported as committed.
  store_snapshot store;
  /// All leases that have not ended. Their holders may still run children.
  std::vector<lease> leases;
  /// The wall time of the store's bootstrap or recovery, in microseconds.
  /// Exceeds all tokens that were issued before that time.
  fencing_token min_token{};
};

/// One node's view of the cluster, available even without a majority.
struct cluster_view {
  /// Empty while no leader is known.
  std::string leader;
  /// A phrase that explains an empty `leader`, and names the missing nodes.
  std::string no_leader_reason;
  std::vector<voter_status> voters;
};

/// The cluster of a peer, relative to this node's cluster.
enum class affiliation : uint8_t {
  /// The two nodes share addresses, and connect through CAF.
  same_cluster,
  /// One of the two has no cluster yet. Only their coordinators communicate.
  unknown,
  /// The connection is closed.
  other_cluster,
};

/// Receives a coordinator's events. No member function may call the
/// coordinator.
class observer {
public:
  virtual ~observer() = default;

  // -- on every node ----------------------------------------------------------

  /// This node holds lease `id` until `expiry_time` on its own clock.
  virtual void on_lease_granted(lease_id id, time_point expiry_time) = 0;

  /// Lease `id` will not be renewed again.
  virtual void on_lease_refused(lease_id id) = 0;

  /// The leader has changed. `leader` is empty if none is known.
  virtual void on_leader_changed(const std::string& leader) = 0;

  /// The coordinator has failed permanently, and sends no further events.
  virtual void on_failure(const util::error& cause) = 0;

  virtual void log(log_level level, std::string_view text) = 0;

  // -- on the leader, from `on_elected` to `on_deposed` -----------------------

  /// This node may act as the leader. After a bootstrap or recovery, the call
  /// is delayed until all earlier leases have expired.
  virtual void on_elected(leader_snapshot initial_state) = 0;

  /// The outcome of writes that were not reported as committed is unknown.
  virtual void on_deposed() = 0;

  virtual void on_lease_started(const lease& started) = 0;

  /// The holder has stopped its exclusive children, or the lease has expired.
  virtual void on_lease_ended(lease_id id) = 0;

  /// The oldest outstanding write is durable. Called once for each write.
  virtual void on_committed() = 0;

  /// The store is out of space, or has recovered if `cause` is empty. This node
  /// still leads, and outstanding writes commit once there is space.
  virtual void
  on_store_error_changed([[maybe_unused]] const util::error& cause) {}
};

/// Provides node leases, leader election with epochs, and a small store that
/// only the leader can write. Callers do not depend on the backend. All calls
/// come from one thread, and `now` never decreases.
class coordinator {
public:
  using callback = std::function<void(util::error)>;

  virtual ~coordinator() = default;

  /// Must be called at the start, and then at least once in each
  /// `timing::get_tick_interval`.
  virtual void tick(time_point now) = 0;

  /// Returns opaque bytes that identify this node's cluster. They are sent in
  /// each handshake and heartbeat, and again as soon as they change.
  virtual std::string get_cluster_identity() const = 0;

  /// Called before `on_peer_connected` and with each heartbeat. May change this
  /// node's own identity.
  /// @param identity The result of `get_cluster_identity` on `peer`.
  /// @param is_seed Whether `peer` is at an address in `cluster.voters`.
  virtual affiliation classify_peer(const member& peer,
                                    std::string_view identity, bool is_seed,
                                    time_point now) = 0;

  /// A connection to `peer` is open. It may close at any time, and lose
  /// messages.
  virtual void on_peer_connected(const member& peer, time_point now) = 0;

  virtual void on_peer_disconnected(const std::string& name,
                                    time_point now) = 0;

  /// Handles a message from the coordinator of node `from`. Ignores malformed
  /// `bytes`.
  virtual void on_message(const std::string& from, std::string_view bytes,
                          time_point now) = 0;

  /// Applies `changes` atomically and in order, if this node still leads in
  /// `write_epoch`. Empty `changes` store nothing, and only confirm that no
  /// other leader was elected before the call.
  virtual void write(epoch write_epoch, std::vector<store_change> changes,
                     time_point now) = 0;

  /// Releases a lease whose exclusive children have stopped. The node acquires
  /// its next lease only after this call, and not if it is leaving.
  virtual void release_lease(lease_id id, time_point now) = 0;

  /// A suspended node neither acquires nor renews a lease, transfers the
  /// leadership and starts no election. It still votes, replicates the store
  /// and completes `release_lease`.
  virtual void set_suspended(bool is_suspended, time_point now) = 0;

  /// Stops acquiring leases. Once the current lease is released, transfers the
  /// leadership if this node has it.
  virtual void leave(time_point now) = 0;

  /// Returns whether `leave` has completed, or cannot complete for lack of a
  /// majority.
  virtual bool has_left() const = 0;

  /// On the leader: makes the connected node `name` a voter, replacing a voter
  /// of that name whose disk was lost. Always calls `on_done` in bounded time.
  virtual void add_voter(const std::string& name, callback on_done,
                         time_point now) = 0;

  /// On the leader: removes the voter `name`. Always calls `on_done` in bounded
  /// time.
  virtual void remove_voter(const std::string& name, callback on_done,
                            time_point now) = 0;

  virtual coordination::cluster_view get_view() const = 0;
};

} // namespace swactor::coordination
