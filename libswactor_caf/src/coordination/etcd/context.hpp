#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/etcd/cluster_snapshot.hpp"
#include "coordination/etcd/task_runner.hpp"
#include "coordination/timing.hpp"

#include <algorithm>
#include <format>
#include <utility>

namespace swactor::coordination::etcd {

struct settings {
  member self;
  /// The prefix of all keys. It ends with a slash.
  std::string key_prefix;
  coordination::timing timers;
  /// The wall time at the first event.
  uint64_t wall_time_us = 0;
};

/// The transport to other nodes. No member may call back before it returns.
class network {
public:
  virtual ~network() = default;

  /// Sends `bytes` with best effort.
  virtual void send(const std::string& node_name, std::string bytes) = 0;

  /// Requests a connection. The call is repeated while the peer is registered.
  virtual void add_peer_address(const address& peer_address) = 0;
};

/// The timers that the etcd backend adds. Detecting a failed node takes less
/// than one lease length in each case, and its lease expires in the second.
struct timing : coordination::timing {
  /// The TTL of the etcd lease that a node's registration is attached to.
  constexpr std::chrono::seconds get_registration_ttl() const {
    return std::chrono::ceil<std::chrono::seconds>(lease / 2);
  }

  /// How long a node has to register again before it is evicted.
  constexpr duration get_reregistration_timeout() const {
    return lease / 4;
  }

  /// How often the leader pings the other nodes.
  constexpr duration get_ping_interval() const {
    return lease / 10;
  }

  /// The silence after which a node suspects the leader.
  constexpr duration get_suspicion_timeout() const {
    return lease / 3;
  }

  /// The silence after which the leader evicts a node, and after which a node
  /// considers etcd unreachable.
  constexpr duration get_eviction_timeout() const {
    return 2 * get_suspicion_timeout();
  }

  /// How long to wait for a read before trying the next member of etcd.
  constexpr duration get_request_timeout() const {
    return std::clamp<duration>(lease / 8, std::chrono::milliseconds{500},
                                std::chrono::seconds{5});
  }

  /// The time between two reads or keep-alives. Ticks have jitter, which must
  /// not delay a request by a whole tick.
  constexpr duration get_poll_interval() const {
    return get_renewal_interval() - get_tick_interval() / 2;
  }
};

/// The dependencies, the time and the snapshot that the parts of one
/// coordinator share.
class context {
public:
  context(settings config, client& etcd, network& transport,
          task_runner& runner, observer& listener)
    : self(std::move(config.self)),
      keys(config.key_prefix),
      timers{config.timers},
      etcd_client(etcd),
      peers(transport),
      tasks(runner),
      events(listener),
      hybrid_clock_us_(config.wall_time_us) {}

  void set_time(time_point time) {
    constexpr std::chrono::microseconds unit{1};
    if (now != time_point::min())
      hybrid_clock_us_ +=
        time.time_since_epoch() / unit - now.time_since_epoch() / unit;
    now = time;
  }

  /// Returns a hybrid clock value for an epoch, a lease id or the first token:
  /// the wall time in microseconds, but greater than all observed timestamps.
  /// These values keep increasing when etcd has lost its data.
  uint64_t next_timestamp() {
    return ++hybrid_clock_us_;
  }

  void observe_timestamp(uint64_t timestamp) {
    hybrid_clock_us_ = std::max(hybrid_clock_us_, timestamp);
  }

  bool is_self(const member& node) const {
    return node.incarnation == self.incarnation;
  }

  /// Tells whether no read has succeeded within the eviction timeout.
  bool is_snapshot_stale() const {
    return snapshot_time == time_point::min()
           || now - snapshot_time >= timers.get_eviction_timeout();
  }

  template <class... Args>
  void log(log_level level, std::format_string<Args...> format,
           Args&&... args) {
    events.log(level, std::format(format, std::forward<Args>(args)...));
  }

  const member self;
  const key_layout keys;
  const timing timers;
  client& etcd_client;
  network& peers;
  task_runner& tasks;
  observer& events;
  /// Runs the handler of a response as an event of the coordinator.
  std::function<void(time_point, const std::function<void()>&)> dispatch;
  /// Makes the coordinator collect the result of a task.
  task_runner::handler on_task_done;
  /// The time of the current event.
  time_point now = time_point::min();
  /// The result of the last successful read, and when that read was sent.
  cluster_snapshot snapshot;
  time_point snapshot_time = time_point::min();
  /// The error of the last read, and that of the last change or store write.
  util::error read_error;
  util::error change_error;
  /// See `coordinator::set_suspended`.
  bool is_suspended = false;

private:
  uint64_t hybrid_clock_us_;
};

} // namespace swactor::coordination::etcd
