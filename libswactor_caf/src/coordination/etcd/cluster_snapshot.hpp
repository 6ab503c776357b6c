#pragma once

// The records that a cluster keeps in etcd, apart from its store.

#include "coordination/coordinator.hpp"
#include "coordination/etcd/client.hpp"
#include "coordination/ids.hpp"

#include <map>
#include <set>

namespace swactor::coordination::etcd {

/// The names of one cluster's keys.
struct key_layout {
  explicit key_layout(const std::string& root)
    : live(root + "live/"), store(root + "store/") {}

  std::string live;
  std::string leader = live + "leader";
  std::string leases = live + "leases";
  std::string nodes = live + "nodes/";
  std::string grants = live + "grants/";
  std::string store;
  std::string version = store + "version";
};

/// The value of `store/version`, which each complete write raises. It decreases
/// only if etcd loses data.
struct store_version {
  coordination::epoch epoch{};
  /// Grows with each write of that epoch.
  uint64_t serial = 0;
  /// The number after that of the write's last chunk.
  uint64_t chunk_end = 0;

  auto operator<=>(const store_version&) const = default;

  SWACTOR_FIELDS(epoch, serial, chunk_end)
};

/// The value of `nodes/NAME`, which is attached to that node's etcd lease.
struct node_registration {
  member node;
  duration lease_length{};
  /// The TTL of the etcd lease.
  duration ttl{};

  SWACTOR_FIELDS(node, lease_length, ttl)
};

/// The value of `leader`, which is attached to the leader's etcd lease.
struct leader_record {
  member node;
  coordination::epoch epoch{};
  /// Counts the txns on the store, so that none takes effect twice or out of
  /// order.
  uint64_t serial = 0;

  /// The version of the store that the leader had in memory at its election.
  store_version backup_version{};

  SWACTOR_FIELDS(node, epoch, serial, backup_version)
};

struct lease_record {
  coordination::lease lease;
  /// An evicted holder must not renew the lease, and may rely on it for at most
  /// one more lease length.
  bool is_evicted = false;
  /// Whether the key `grants/ID` was created with the lease. Deleting that key
  /// also evicts the holder, and works even when etcd is full.
  bool has_grant_key = false;

  SWACTOR_FIELDS(lease, is_evicted, has_grant_key)
};

/// The value of `leases`, which is attached to no etcd lease. It changes only
/// by compare-and-swap, and each election changes it. A lease that is missing
/// from the table was therefore released or has expired, even if other keys
/// have been deleted.
struct lease_table {
  coordination::epoch epoch{};
  /// The `context::next_timestamp` of the last change by a leader or a
  /// candidate. Other nodes keep the value, so that their changes cannot hide a
  /// restore of etcd from the leader.
  uint64_t timestamp = 0;
  /// How long a leader must wait for leases that etcd may have lost.
  duration grace_period{};
  std::map<std::string, lease_record> records{};

  SWACTOR_FIELDS(epoch, timestamp, grace_period, records)
};

/// A decoded value, and the etcd lease that its key is attached to.
template <class Value>
struct stored : Value {
  etcd_lease_id etcd_lease{};
};

/// All keys under `live/` and the store's version, at one revision. A key with
/// a malformed value counts as absent.
struct cluster_snapshot {
  cluster_snapshot() = default;

  /// @param reply The response to `make_read_txn`.
  cluster_snapshot(const key_layout& keys, const response& reply);

  static txn make_read_txn(const key_layout& keys);

  /// Returns a compare that holds while `key` has the value of this snapshot.
  compare make_unchanged_compare(const std::string& key) const;

  /// Returns the registration of this incarnation of `node`, or null.
  const stored<node_registration>* find_registration(const member& node) const;

  /// Returns the lease record of this incarnation of `node`, or null.
  const lease_record* find_lease_record(const member& node) const;

  /// Returns a txn that replaces the lease table unless it has changed, and
  /// that creates and deletes grant keys to match `table`.
  txn make_lease_table_txn(const key_layout& keys,
                           const lease_table& table) const;

  int64_t revision = 0;
  uint64_t raft_term = 0;
  /// Empty unless the lease table has the same epoch.
  std::optional<stored<leader_record>> leader;
  std::optional<stored<lease_table>> leases;
  std::map<std::string, stored<node_registration>> nodes;
  store_version version;
  std::set<std::string> malformed_keys;

private:
  void parse_entry(const key_layout& keys, const key_value& pair);

  /// The encoded value of each key that was read.
  std::map<std::string, std::string> values_;
};

} // namespace swactor::coordination::etcd
