#pragma once

// Raft coordinators on an in-memory network, with a virtual clock. The observer
// checks the safety invariants in every test that uses `raft_cluster`.

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "coordination/raft/raft_coordinator.hpp"
#include "coordination/raft/stored_log.hpp"
#include "support/election_record.hpp"
#include "support/virtual_clock.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/ids.hpp"

#include <catch2/catch.hpp>

#include <format>
#include <memory>
#include <set>

namespace swactor::test {

using namespace coordination;
using namespace coordination::raft;
using namespace std::literals;

class raft_cluster;

/// The events that one incarnation of a node has received.
struct observed_state {
  lease_id held_lease{};
  time_point lease_expiry;
  std::vector<lease_id> refused_leases;
  std::string leader;
  std::optional<election_record> leadership;
  time_point election_time;
  std::deque<std::vector<store_change>> pending_writes;
  size_t commit_count = 0;
  util::error failure;
  std::string log_text;
};

struct raft_test_node : observed_state, observer, raft_io {
  raft_test_node(raft_cluster& owner, std::string node_name,
                 address node_address)
    : cluster(owner),
      name(std::move(node_name)),
      listen_address(std::move(node_address)) {}

  raft_coordinator* operator->() {
    return instance.get();
  }

  bool has_lease() const;
  void write(std::vector<store_change> changes);
  void release_lease();

  bool has_logged(std::string_view text) const {
    return log_text.contains(text);
  }

  void send(const std::string& to, std::string bytes) override;
  void persist(disk_write change) override;
  void run_in_background(std::function<void()> work,
                         std::function<void(time_point)> on_done) override;
  void on_lease_granted(lease_id id, time_point end) override;
  void on_elected(leader_snapshot initial_state) override;
  void on_lease_started(const lease& started) override;
  void on_lease_ended(lease_id id) override;
  void on_committed() override;

  void on_lease_refused(lease_id id) override {
    refused_leases.push_back(id);
  }

  void on_leader_changed(const std::string& leader_name) override {
    leader = leader_name;
  }

  void on_failure(const util::error& cause) override {
    failure = cause;
  }

  void log(log_level, std::string_view text) override {
    log_text.append(text).push_back('\n');
  }

  void on_deposed() override {
    leadership.reset();
    pending_writes.clear();
  }

  raft_cluster& cluster;
  std::string name;
  address listen_address;
  util::incarnation incarnation{};
  std::unique_ptr<raft_coordinator> instance;
  std::vector<std::string> disk;
  /// The logs that were replaced with `keeps_backup`.
  std::vector<std::vector<std::string>> backups;
  duration disk_delay = 2ms;
  duration background_delay = 1ms;
  std::vector<address> seeds;
  /// The peers that are connected, as reported to `on_peer_connected`.
  std::set<std::string> connected_peers;
};

/// Nodes named a, b, c and so on. The first `voter_count` are bootstrap voters.
class raft_cluster : public virtual_clock {
public:
  using filter = std::function<bool(raft_test_node& from, raft_test_node& to,
                                    const std::string& bytes)>;

  raft_cluster(size_t voter_count, size_t worker_count, uint64_t seed = 1)
    : engine_(seed) {
    settings.cluster_name = "shop";
    settings.seed = seed;
    for (size_t i = 0; i < voter_count + worker_count; ++i) {
      auto name =
        i < 26 ? std::string(1, char('a' + i)) : std::format("n{}", i);
      address listen_address{"127.0.0.1", uint16_t(4201 + i)};
      nodes.emplace_back(*this, name, listen_address);
      if (i < voter_count)
        settings.bootstrap_voters.push_back(listen_address);
    }
  }

  raft_test_node& operator[](std::string_view name) {
    return *std::ranges::find(nodes, name, &raft_test_node::name);
  }

  uint64_t draw_below(uint64_t limit) {
    return engine_() % limit;
  }

  duration draw_duration(duration limit) {
    return duration(draw_below(limit.count() + 1));
  }

  // -- faults -----------------------------------------------------------------

  void start(raft_test_node& node) {
    auto node_settings = settings;
    node_settings.self = {node.name, node.listen_address,
                          node.incarnation = util::incarnation{engine_()}};
    node.seeds = node_settings.bootstrap_voters;
    node.connected_peers.clear();
    node_settings.wall_time_us = get_wall_time_us();
    static_cast<observed_state&>(node) = {};
    node.instance =
      std::make_unique<raft_coordinator>(node_settings, node.disk, node, node);
    node->tick(now);
    schedule_tick(node, draw_duration(settings.timers.get_tick_interval()));
    for (auto& peer_node : nodes)
      if (&peer_node != &node && peer_node.instance)
        connect(node, peer_node);
  }

  void connect(raft_test_node& local_node, raft_test_node& peer_node) {
    local_node.connected_peers.erase(peer_node.name);
    peer_node.connected_peers.erase(local_node.name);
    if (!sends_heartbeats
        || !blocked_links.contains({local_node.name, peer_node.name}))
      exchange_identities(local_node, peer_node);
  }

  /// Simulates a handshake or a heartbeat, which opens or closes the
  /// connection.
  void exchange_identities(raft_test_node& local_node,
                           raft_test_node& peer_node) {
    auto accepts_peer = [this](raft_test_node& node, raft_test_node& peer) {
      return node->classify_peer(
               {peer.name, peer.listen_address, peer.incarnation},
               peer->get_cluster_identity(),
               std::ranges::contains(node.seeds, peer.listen_address), now)
             != affiliation::other_cluster;
    };
    auto is_accepted = accepts_peer(local_node, peer_node);
    is_accepted = accepts_peer(peer_node, local_node) && is_accepted;
    for (auto [node, peer] :
         {std::pair{&local_node, &peer_node}, {&peer_node, &local_node}}) {
      if (is_accepted && node->connected_peers.insert(peer->name).second)
        (*node)->on_peer_connected(
          {peer->name, peer->listen_address, peer->incarnation}, now);
      else if (!is_accepted && node->connected_peers.erase(peer->name) > 0)
        (*node)->on_peer_disconnected(peer->name, now);
    }
  }

  /// Runs `--recover` on a stopped node. Returns whether the log has changed.
  bool recover(raft_test_node& node) {
    auto change = force_new_cluster(
      read_stored_log(node.disk, settings.cluster_name, node.name),
      {node.listen_address, settings.timers.lease, get_wall_time_us(),
       engine_()});
    if (change)
      node.disk = change->encode_records();
    return change.has_value();
  }

  /// Kills the process. Its unfinished write is lost, and its connections
  /// close.
  void kill(raft_test_node& node) {
    node.instance.reset();
    node.incarnation = {};
    node.on_deposed();
    for (auto& peer_node : nodes)
      if (peer_node.instance)
        peer_node->on_peer_disconnected(node.name, now);
  }

  void wipe(raft_test_node& node) {
    kill(node);
    node.disk.clear();
  }

  /// Drops all messages to and from `node`, without closing a connection.
  void isolate(const raft_test_node& node) {
    for (auto& peer_node : nodes)
      partition(node, peer_node);
  }

  void partition(const raft_test_node& local_node,
                 const raft_test_node& peer_node) {
    blocked_links.insert(
      {{local_node.name, peer_node.name}, {peer_node.name, local_node.name}});
  }

  // -- time -------------------------------------------------------------------

  uint64_t get_wall_time_us() const {
    return 1'700'000'000'000'000 + now.time_since_epoch() / 1us;
  }

  /// Runs `action` after `delay`, unless this incarnation of `node` has exited.
  void schedule_on_node(raft_test_node& node, duration delay,
                        std::function<void()> action) {
    schedule(delay, [&node, incarnation = node.incarnation, action] {
      if (node.instance && node.incarnation == incarnation)
        action();
    });
  }

  // -- common steps -----------------------------------------------------------

  /// Returns the elected node with the latest epoch, if there is one.
  raft_test_node* find_leader() {
    raft_test_node* latest = nullptr;
    for (auto& node : nodes)
      if (node.leadership
          && (!latest || node.leadership->epoch > latest->leadership->epoch))
        latest = &node;
    return latest;
  }

  /// Returns the first running node that does not lead.
  raft_test_node& get_follower() {
    return *std::ranges::find_if(
      nodes, [](auto& node) { return node.instance && !node.leadership; });
  }

  /// Waits until a leader is elected and all running nodes hold leases.
  raft_test_node& wait_until_stable() {
    REQUIRE(run_until(30s, [this] {
      return find_leader() && std::ranges::all_of(nodes, [](auto& node) {
               return !node.instance || node.has_lease();
             });
    }));
    return *find_leader();
  }

  raft_test_node& start_all() {
    for (auto& node : nodes)
      start(node);
    return wait_until_stable();
  }

  /// Lists all nodes as voters in the settings, and restarts the first node.
  void set_all_as_bootstrap_voters() {
    settings.bootstrap_voters.clear();
    for (const auto& node : nodes)
      settings.bootstrap_voters.push_back(node.listen_address);
    kill(nodes.front());
    start(nodes.front());
    wait_until_stable();
  }

  void commit_write(std::vector<store_change> changes) {
    auto& writer = *find_leader();
    auto earlier_write_count =
      writer.commit_count + writer.pending_writes.size();
    writer.write(std::move(changes));
    REQUIRE(
      run_until(1s, [&] { return writer.commit_count > earlier_write_count; }));
  }

  /// Runs `add_voter` or `remove_voter` on the leader, and returns the result.
  template <class Member>
  util::error change_voters(Member operation, const std::string& name) {
    auto result = std::make_shared<std::optional<util::error>>();
    auto on_done = [result](util::error error) { *result = std::move(error); };
    (find_leader()->instance.get()->*operation)(name, on_done, now);
    REQUIRE(run_until(13s, [&] { return result->has_value(); }));
    return **result;
  }

  raft_settings settings;
  std::deque<raft_test_node> nodes;

  std::set<std::pair<std::string, std::string>> blocked_links;
  /// Receives each message, and drops it by returning false.
  filter message_filter = [](auto&, auto&, auto&) { return true; };
  /// Whether identities are exchanged at each tick, not only by `connect`.
  bool sends_heartbeats = false;
  duration jitter = 200us;
  unsigned loss_percent = 0;
  unsigned duplicate_percent = 0;

  /// False if a second cluster, which lacks the first one's keys, may lead.
  bool expects_one_history = true;

  // The history for the invariant checks.
  std::map<epoch, std::string> leaders_by_epoch;
  /// The epoch in which each key was written. No key is written twice.
  std::map<std::string, epoch> committed_keys;
  /// The expiry time of each unreleased lease, as its holder sees it.
  std::map<lease_id, time_point> unreleased_leases;
  std::vector<lease> started_leases;
  std::map<lease_id, time_point> ended_leases;

private:
  void schedule_tick(raft_test_node& node, duration delay) {
    schedule_on_node(node, delay, [this, &node] {
      node->tick(now);
      if (sends_heartbeats)
        for (auto& peer_node : nodes)
          if (peer_node.instance && peer_node.name > node.name
              && !blocked_links.contains({node.name, peer_node.name}))
            exchange_identities(node, peer_node);
      schedule_tick(node, settings.timers.get_tick_interval());
    });
  }

  std::mt19937_64 engine_;
};

/// Returns the body of a message if it is a `Body`.
template <class Body>
std::optional<Body> decode_body(const std::string& bytes) {
  auto decoded = util::decode<envelope>(bytes);
  const auto* body = std::get_if<Body>(&decoded.body);
  return body ? std::optional{*body} : std::nullopt;
}

inline bool raft_test_node::has_lease() const {
  return held_lease != lease_id{} && cluster.now < lease_expiry
         && refused_leases.empty();
}

inline void raft_test_node::write(std::vector<store_change> changes) {
  pending_writes.push_back(changes);
  instance->write(leadership->epoch, std::move(changes), cluster.now);
}

inline void raft_test_node::release_lease() {
  cluster.unreleased_leases.erase(held_lease);
  refused_leases.clear();
  instance->release_lease(std::exchange(held_lease, {}), cluster.now);
}

inline void raft_test_node::send(const std::string& to, std::string bytes) {
  if (to == name)
    FAIL(name << " sends to itself");
  // After a disk wipe, `to` may name no node.
  if (!std::ranges::contains(cluster.nodes, to, &raft_test_node::name))
    return;
  auto& target = cluster[to];
  if (cluster.blocked_links.contains({name, to})
      || !cluster.message_filter(*this, target, bytes)
      || cluster.draw_below(100) < cluster.loss_percent)
    return;
  auto deliver = [this, &target, bytes] {
    target->on_message(name, bytes, cluster.now);
  };
  cluster.schedule_on_node(
    target, 500us + cluster.draw_duration(cluster.jitter), deliver);
  if (cluster.draw_below(100) < cluster.duplicate_percent)
    cluster.schedule_on_node(target, cluster.draw_duration(5s), deliver);
}

inline void raft_test_node::persist(disk_write change) {
  // The data is durable for half of `disk_delay` before the process is
  // notified.
  cluster.schedule_on_node(*this, disk_delay / 2, [this, change] {
    if (change.keeps_backup)
      backups.push_back(disk);
    if (change.replaces_log)
      disk.clear();
    disk.append_range(change.encode_records());
    cluster.schedule_on_node(*this, disk_delay / 2,
                             [this] { instance->on_persisted(cluster.now); });
  });
}

inline void
raft_test_node::run_in_background(std::function<void()> work,
                                  std::function<void(time_point)> on_done) {
  cluster.schedule_on_node(*this, background_delay, [this, work, on_done] {
    work();
    if (on_done)
      on_done(cluster.now);
  });
}

inline void raft_test_node::on_lease_granted(lease_id id, time_point end) {
  if (held_lease != lease_id{} && (id != held_lease || !has_lease()))
    FAIL(name << " got a grant before it released a lost lease");
  if (cluster.ended_leases.contains(id))
    FAIL(name << " got a lease that has ended");
  held_lease = id;
  cluster.unreleased_leases[id] = lease_expiry = end;
}

inline void raft_test_node::on_elected(leader_snapshot snapshot) {
  election_record election{snapshot};
  if (!cluster.leaders_by_epoch.emplace(election.epoch, name).second)
    FAIL("two leaders share epoch " << std::to_underlying(election.epoch));
  for (const auto& [key, write_epoch] : cluster.committed_keys)
    if (cluster.expects_one_history && write_epoch < election.epoch
        && !election.store.contains(key))
      FAIL(name << " has lost the committed key " << key);
  auto is_listed = [&election](lease_id id) {
    return std::ranges::contains(election.leases, id, &lease::id);
  };
  if (cluster.expects_one_history
      && election.epoch == cluster.leaders_by_epoch.rbegin()->first)
    for (auto& node : cluster.nodes)
      if (node.instance && node.has_lease() && !is_listed(node.held_lease))
        FAIL(name << " does not know the lease of " << node.name);
  leadership = std::move(election);
  election_time = cluster.now;
}

inline void raft_test_node::on_lease_started(const lease& started) {
  cluster.started_leases.push_back(started);
}

inline void raft_test_node::on_lease_ended(lease_id id) {
  if (cluster.unreleased_leases.contains(id)
      && cluster.now < cluster.unreleased_leases[id])
    FAIL(name << " ended a lease that its holder still relies on");
  cluster.ended_leases.emplace(id, cluster.now);
}

inline void raft_test_node::on_committed() {
  for (const auto& change : pending_writes.at(0)) {
    if (change.value)
      cluster.committed_keys.emplace(change.key, leadership->epoch);
    else
      cluster.committed_keys.erase(change.key);
  }
  pending_writes.pop_front();
  ++commit_count;
}

} // namespace swactor::test
