#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/raft/disk_write.hpp"
#include "coordination/raft/messages.hpp"
#include "coordination/timing.hpp"

#include <deque>
#include <format>
#include <random>
#include <utility>

namespace swactor::coordination::raft {

struct raft_settings {
  member self;
  std::string cluster_name;
  /// The voters of a new cluster. After the bootstrap, the log defines the
  /// voters.
  std::vector<address> bootstrap_voters;
  timing timers;
  /// A cluster of one that ignores other nodes. It never waits, its lease never
  /// expires, and its address may change between runs.
  bool is_single_node = false;
  uint64_t seed = 0;
  /// The wall time at the first tick.
  uint64_t wall_time_us = 0;
  /// The log is compacted once its entries exceed both this size and the
  /// snapshot's size.
  size_t compaction_bytes = size_t{1} << 20;
  /// The log is also compacted after this many entries, which bounds the work
  /// of one call into the coordinator.
  size_t compaction_entries = size_t{1} << 15;
  /// The maximum payload of a message, unless a single change is larger.
  size_t message_bytes = size_t{256} << 10;
};

/// The network, the disk and a background thread. No member function may call
/// the coordinator before it returns.
class raft_io {
public:
  virtual ~raft_io() = default;

  /// Sends `bytes` to the node named `to`. Delivery is best-effort.
  virtual void send(const std::string& to, std::string bytes) = 0;

  /// Starts a write. Its completion is one later call of
  /// `raft_coordinator::on_persisted`.
  virtual void persist(disk_write change) = 0;

  /// Runs and destroys `work` on another thread. Then calls `on_done`, unless
  /// it is empty, on the coordinator's thread with the current time.
  virtual void run_in_background(std::function<void()> work,
                                 std::function<void(time_point)> on_done) = 0;

  /// Requests a connection to the address of a voter.
  virtual void add_peer_address(const address&) {}
};

/// The state that all parts of one `raft_coordinator` share: the settings, the
/// time, the seeded random engine and the I/O interfaces.
class context {
public:
  context(raft_settings initial_settings, raft_io& io_backend,
          observer& listener);

  uint64_t generate_nonzero_random();

  /// Returns a random duration in [`min`, `max`].
  duration generate_random_duration(duration min, duration max);

  /// Returns the id for a new cluster, whose timestamp exceeds
  /// `min_timestamp_us`.
  cluster_id generate_cluster_id(uint64_t min_timestamp_us);

  envelope make_envelope(message body, disk_id to = {}) const;

  /// Sends `body`. A message to this node is queued in `loopback`.
  void send(const std::string& to, message body, disk_id disk = {});

  void send_to_voter(const voter_id& to, raft_message body) {
    send(to.name, std::move(body), to.disk);
  }

  /// Runs `work` on the background thread, and then `on_done` as an event of
  /// the coordinator. An exception from `work` fails the node.
  void run_in_background(std::function<void()> work,
                         std::function<void()> on_done);

  /// Moves the cost of freeing `value` to the background thread.
  template <class T>
  void destroy_in_background(T value) {
    io.run_in_background([owned = std::make_shared<std::optional<T>>(
                            std::move(value))] { owned->reset(); },
                         {});
  }

  template <class... Args>
  void log(log_level level, std::format_string<Args...> format,
           Args&&... args) {
    events.log(level, std::format(format, std::forward<Args>(args)...));
  }

  const raft_settings settings;
  const member& self = settings.self;
  const timing& timers = settings.timers;
  raft_io& io;
  observer& events;
  /// The identity record that this node's log has, or would have.
  identity_record owner;
  /// The cluster that this node is in, if any. It equals `owner.cluster` once
  /// the node stores data, and is provisional until then.
  cluster_id cluster;
  /// The clusters that `cluster` was recovered from.
  std::vector<cluster_id> origins;
  /// Runs a function as an event of the coordinator, at the given time.
  std::function<void(time_point, const std::function<void()>&)> run_event;
  /// The time of the first tick, and that of the current call.
  time_point start_time;
  time_point now;
  std::deque<envelope> loopback;

private:
  std::mt19937_64 engine_;
};

} // namespace swactor::coordination::raft
