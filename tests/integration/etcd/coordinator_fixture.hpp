#pragma once

// Coordinators of either backend on an in-memory network, with a virtual clock.
// The etcd backend uses a real server, and the clock is paused during each
// request. `test_node` checks the coordinator's invariants in every test.

#include "etcd_server.hpp"
#include "support/virtual_clock.hpp"

#include "coordination/coordinator.hpp"
#include "coordination/etcd/etcd_coordinator.hpp"
#include "coordination/ids.hpp"
#include "coordination/raft/raft_coordinator.hpp"
#include "support/election_record.hpp"
#include "util/error.hpp"

#include <numeric>

namespace swactor::test {

using coordination::store_change;
using store_contents = std::map<std::string, std::string>;

class test_cluster;

/// One incarnation of a node, and the events that it has observed.
struct test_node : coordination::observer,
                   coordination::raft::raft_io,
                   etcd::network,
                   etcd::task_runner,
                   etcd::client {
  test_node(test_cluster& owning_cluster, coordination::member identity)
    : cluster(owning_cluster), self(std::move(identity)) {}

  bool has_lease() const;
  void write(std::vector<store_change> changes);
  void release_lease();

  void send(const std::string& to, std::string bytes) override;
  void persist(coordination::raft::disk_write change) override;
  void run_in_background(std::function<void()> work,
                         std::function<void(time_point)> done) override;
  void send_request(etcd::request message, duration timeout,
                    etcd::client::handler done) override;
  void on_lease_granted(coordination::lease_id id, time_point end) override;
  void on_elected(coordination::leader_snapshot start) override;
  void on_lease_ended(coordination::lease_id id) override;
  void on_committed() override;

  void add_peer_address(const address& peer_address) override {
    peer_addresses.insert(peer_address);
  }

  void on_lease_refused(coordination::lease_id) override {
    is_lease_refused = true;
  }

  void on_lease_started(const coordination::lease& started) override {
    tracked_leases.insert(started.id);
  }

  void on_leader_changed(const std::string& next) override {
    leader = next;
  }

  void on_store_error_changed(const util::error& cause) override {
    store_error = cause;
  }

  void on_failure(const util::error& cause) override {
    error = cause;
  }

  void log(log_level, std::string_view text) override {
    UNSCOPED_INFO(self.name << ": " << text);
  }

  void on_deposed() override {
    election.reset();
    writes.clear();
  }

  test_cluster& cluster;
  coordination::member self;
  /// Null once it has been killed.
  std::unique_ptr<coordination::coordinator> coordinator;
  /// Whether the node releases its lease as soon as the lease is refused.
  bool releases_refused_lease = true;
  bool reaches_etcd = true;

  coordination::lease_id held_lease{};
  time_point lease_expiry;
  bool is_lease_refused = false;
  std::string leader;
  std::optional<coordination::election_record> election;
  /// The leases that the node tracks as leader.
  std::set<coordination::lease_id> tracked_leases;
  std::deque<std::vector<store_change>> writes;
  std::set<address> peer_addresses;
  util::error error;
  util::error store_error;
};

class test_cluster : public virtual_clock {
public:
  test_cluster(const test_cluster&) = delete;

  test_cluster& operator=(const test_cluster&) = delete;

  virtual ~test_cluster() = default;

  /// Starts an incarnation of a node, and connects it to the others.
  test_node& start(const std::string& name);

  /// Starts a, b, c, d and e, and returns their leader.
  test_node& bootstrap();

  /// Ends the process, which closes its links.
  void kill(test_node& node);

  /// Silently drops the messages between two nodes.
  void partition(const test_node& one, const test_node& other);

  void partition_from_nodes(const test_node& node);

  /// Partitions `node` from the other nodes and from etcd.
  void isolate(test_node& node);

  void heal();

  /// Kills all nodes, and loses all that they have stored.
  virtual void wipe() = 0;

  /// Waits until all running nodes hold leases and follow one leader.
  test_node& wait_until_stable();

  /// Writes through the leader, and waits for the commit.
  void commit_write(std::vector<store_change> changes);

  std::vector<test_node*> get_running_nodes();

  /// Returns the elected node with the latest epoch, if there is one.
  test_node* get_leader();

  /// Returns the last running node that does not lead.
  test_node& get_follower();

  /// Returns the leases that running nodes hold, except that of `except`.
  std::set<coordination::lease_id>
  get_held_leases(const test_node* except = nullptr);

  /// Tells whether there is a leader, and it does not track the lease `id`.
  bool has_lease_ended(coordination::lease_id id);

  /// Runs `action` after `delay`, unless `node` has been killed by then.
  void schedule_on_node(test_node& node, duration delay,
                        std::function<void()> action);

  /// Delivers a node's request to etcd.
  virtual void deliver_request(test_node&, const etcd::request&, duration,
                               const etcd::client::handler&) {
    FAIL("there is no etcd");
  }

  const coordination::timing timers{8s};
  const duration lease = timers.lease;
  /// The maximum duration of a failover.
  const duration failover_timeout = 2 * lease + 2s;

  /// How long each background task takes.
  duration background_delay = 1ms;
  uint64_t wall_time_at_zero = 1'700'000'000'000'000;
  std::set<std::pair<std::string, std::string>> blocked_links;
  std::map<std::string, std::vector<std::string>> disks;

  // The state of the invariant checks.
  std::set<coordination::epoch> epochs;
  /// All writes that were reported as committed.
  store_contents acknowledged;
  /// For each unreleased lease, until when its holder relies on it.
  std::map<coordination::lease_id, time_point> lease_reliance_ends;
  /// The leases that a leader has known, and may have started children under.
  std::set<coordination::lease_id> tracked_lease_history;

protected:
  test_cluster() = default;

  virtual std::unique_ptr<coordination::coordinator>
  make_coordinator(test_node& node) = 0;

  uint64_t get_wall_time_us() const {
    return wall_time_at_zero + now.time_since_epoch() / 1us;
  }

  void kill_all();

private:
  void tick(test_node& node);

  std::deque<test_node> incarnations_;
};

/// The nodes a, b and c vote.
class raft_test_cluster : public test_cluster {
public:
  void wipe() override;

private:
  std::unique_ptr<coordination::coordinator>
  make_coordinator(test_node& node) override;
};

/// etcd leases expire on the virtual clock: the fixture revokes them.
class etcd_test_cluster : public test_cluster {
public:
  enum class request_outcome : uint8_t { served, request_lost, response_lost };

  explicit etcd_test_cluster(const lines& options = {});

  void wipe() override;

  void deliver_request(test_node& from, const etcd::request& message,
                       duration timeout,
                       const etcd::client::handler& done) override;

  /// Returns the keys under `root + prefix`.
  etcd::response list_keys(const std::string& prefix);

  void delete_keys(const std::string& prefix);

  etcd_server server;
  blocking_client send_to_etcd{{{server.client_endpoint}}};
  std::string root = "/swactor/shop/";
  /// Chooses the outcome of each request from a node that reaches etcd.
  std::function<request_outcome(const etcd::request&)> choose_outcome;

private:
  std::unique_ptr<coordination::coordinator>
  make_coordinator(test_node& node) override;
  etcd::response execute_request(const etcd::request& message);

  std::map<etcd::etcd_lease_id, time_point> expiries_;
};

} // namespace swactor::test
