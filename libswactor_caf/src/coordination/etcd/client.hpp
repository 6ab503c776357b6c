#pragma once

// The part of etcd's v3 API that coordination needs, under etcd's own names.
// Keys and values are bytes.

#include "swactor/time.hpp"
#include "util/error.hpp"

#include <functional>
#include <optional>
#include <variant>
#include <vector>

namespace swactor::coordination::etcd {

/// Identifies one of etcd's own leases, whose keys etcd deletes when it ends.
/// An etcd lease shows that a node is alive. Unlike a `coordination::lease`, it
/// never gives the right to run children.
enum class etcd_lease_id : int64_t {};

/// Reads the keys in [`key`, `range_end`) linearizably.
struct range {
  std::string key;
  /// If empty, only `key` is read.
  std::string range_end{};
  /// The maximum number of keys to return, or zero for no limit.
  size_t limit = 0;
};

struct put {
  std::string key;
  std::string value;
  etcd_lease_id etcd_lease{};
};

struct delete_range {
  std::string key;
  /// If empty, only `key` is deleted.
  std::string range_end{};
};

/// Holds if `key` has `value`, or if `key` is absent and `value` is `nullopt`.
struct compare {
  std::string key;
  std::optional<std::string> value;
};

using operation = std::variant<range, put, delete_range>;

/// Atomically executes `success` if all `compares` hold, and otherwise
/// `failure`.
struct txn {
  std::vector<compare> compares;
  std::vector<operation> success{};
  std::vector<operation> failure{};
};

struct lease_grant {
  std::chrono::seconds ttl;
};

struct lease_keep_alive {
  etcd_lease_id id;
};

struct lease_revoke {
  etcd_lease_id id;
};

using request =
  std::variant<range, txn, lease_grant, lease_keep_alive, lease_revoke>;

struct key_value {
  std::string key;
  std::string value;
  etcd_lease_id etcd_lease{};
};

struct response {
  /// `storage` if etcd is full and accepts only reads and deletes, `refused` if
  /// another error needs an operator, and otherwise `unavailable`. A failed
  /// request may still take effect, at any later time.
  util::error error;
  int64_t revision = 0;
  /// Increases with each election within etcd.
  uint64_t raft_term = 0;
  /// Whether the compares of a txn held.
  bool succeeded = false;
  /// The keys that were read, and whether `range::limit` truncated them.
  std::vector<key_value> kvs{};
  bool more = false;
  /// The granted lease, whose TTL may exceed the requested TTL.
  etcd_lease_id etcd_lease{};
  std::chrono::seconds ttl{};
};

/// Sends requests to etcd.
class client {
public:
  using handler = std::function<void(response, time_point now)>;

  virtual ~client() = default;

  /// Calls `done` once, later and on the caller's thread, unless the client is
  /// destroyed first. The request fails if no response arrives in `timeout`.
  virtual void send_request(request message, duration timeout,
                            handler done) = 0;
};

/// Returns the range of all keys that start with `prefix`, which must end with
/// a slash.
inline range make_prefix_range(const std::string& prefix) {
  auto range_end = prefix;
  ++range_end.back();
  return {prefix, std::move(range_end)};
}

} // namespace swactor::coordination::etcd
