#include "coordinator_fixture.hpp"
#include "coordination/coordinator.hpp"
#include "coordination/etcd/etcd_coordinator.hpp"
#include "coordination/ids.hpp"
#include "util/error.hpp"
#include "util/ids.hpp"

namespace swactor::test {

namespace {

constexpr duration latency = 1ms;

address make_node_address(const std::string& name) {
  return {"127.0.0.1", static_cast<uint16_t>(4200 + name.front())};
}

} // namespace

// -- a node -------------------------------------------------------------------

bool test_node::has_lease() const {
  return held_lease != coordination::lease_id{} && !is_lease_refused
         && cluster.now < lease_expiry - cluster.timers.get_fencing_margin();
}

void test_node::write(std::vector<store_change> changes) {
  writes.push_back(changes);
  coordinator->write(election ? election->epoch : coordination::epoch{},
                     std::move(changes), cluster.now);
}

void test_node::release_lease() {
  cluster.lease_reliance_ends.erase(held_lease);
  is_lease_refused = false;
  coordinator->release_lease(std::exchange(held_lease, {}), cluster.now);
}

void test_node::send(const std::string& to, std::string bytes) {
  for (auto* other : cluster.get_running_nodes())
    if (other->self.name == to
        && !cluster.blocked_links.contains({self.name, to}))
      cluster.schedule_on_node(*other, latency, [this, other, bytes] {
        other->coordinator->on_message(self.name, bytes, cluster.now);
      });
}

void test_node::persist(coordination::raft::disk_write change) {
  cluster.schedule_on_node(*this, latency, [this, change] {
    auto& disk = cluster.disks[self.name];
    if (change.replaces_log)
      disk.clear();
    disk.append_range(change.encode_records());
    static_cast<coordination::raft::raft_coordinator&>(*coordinator)
      .on_persisted(cluster.now);
  });
}

void test_node::run_in_background(std::function<void()> work,
                                  std::function<void(time_point)> done) {
  cluster.schedule_on_node(*this, cluster.background_delay,
                           [this, work = std::move(work), done] {
                             work();
                             if (done)
                               done(cluster.now);
                           });
}

void test_node::send_request(etcd::request message, duration timeout,
                             etcd::client::handler done) {
  cluster.schedule_on_node(
    *this, latency, [this, message = std::move(message), timeout, done] {
      cluster.deliver_request(*this, message, timeout, done);
    });
}

void test_node::on_lease_granted(coordination::lease_id id, time_point end) {
  if (held_lease != coordination::lease_id{}
      && (id != held_lease || is_lease_refused || cluster.now >= lease_expiry))
    FAIL(self.name << " got a grant before it released a lost lease");
  held_lease = id;
  cluster.lease_reliance_ends[id] = lease_expiry = end;
  if (auto* latest = cluster.get_leader();
      latest != nullptr && cluster.tracked_lease_history.contains(id)
      && !latest->tracked_leases.contains(id))
    FAIL(self.name << " got a lease that has ended");
}

void test_node::on_elected(coordination::leader_snapshot start) {
  if (!cluster.epochs.empty() && start.epoch <= *cluster.epochs.rbegin())
    FAIL(self.name << " leads with an epoch that has not increased");
  cluster.epochs.insert(start.epoch);
  tracked_leases.clear();
  for (const auto& lease : start.leases)
    tracked_leases.insert(lease.id);
  for (const auto& [id, end] : cluster.lease_reliance_ends)
    if (cluster.now < end && cluster.tracked_lease_history.contains(id)
        && !tracked_leases.contains(id))
      FAIL(
        self.name << " was elected without a lease that its holder relies on");
  election.emplace(start);
}

void test_node::on_lease_ended(coordination::lease_id id) {
  if (cluster.lease_reliance_ends.contains(id)
      && cluster.now < cluster.lease_reliance_ends[id])
    FAIL(self.name << " ended a lease that its holder still relies on");
  tracked_leases.erase(id);
}

void test_node::on_committed() {
  for (auto& [key, value] : writes.at(0)) {
    if (value)
      cluster.acknowledged[key] = std::move(*value);
    else
      cluster.acknowledged.erase(key);
  }
  writes.pop_front();
}

// -- faults -------------------------------------------------------------------

test_node& test_cluster::start(const std::string& name) {
  auto others = get_running_nodes();
  auto& node = incarnations_.emplace_back(
    *this, coordination::member{name, make_node_address(name),
                                util::incarnation{incarnations_.size() + 1}});
  node.coordinator = make_coordinator(node);
  tick(node);
  // The peer manager rejects a second node with the same name.
  if (std::ranges::count(
        others, name, [](auto* other_node) { return other_node->self.name; }))
    return node;
  for (auto* other : others) {
    node.coordinator->on_peer_connected(other->self, now);
    other->coordinator->on_peer_connected(node.self, now);
  }
  return node;
}

void test_cluster::tick(test_node& node) {
  node.coordinator->tick(now);
  if (node.election)
    tracked_lease_history.insert(node.tracked_leases.begin(),
                                 node.tracked_leases.end());
  if (node.held_lease != coordination::lease_id{} && !node.has_lease()
      && node.releases_refused_lease)
    node.release_lease();
  schedule_on_node(node, timers.get_tick_interval(),
                   [this, &node] { tick(node); });
}

void test_cluster::kill(test_node& node) {
  node.coordinator.reset();
  node.on_deposed();
  for (auto* other : get_running_nodes())
    other->coordinator->on_peer_disconnected(node.self.name, now);
}

void test_cluster::kill_all() {
  for (auto* node : get_running_nodes())
    kill(*node);
}

void test_cluster::partition(const test_node& one, const test_node& other) {
  blocked_links.insert(
    {{one.self.name, other.self.name}, {other.self.name, one.self.name}});
}

void test_cluster::partition_from_nodes(const test_node& node) {
  for (auto* other : get_running_nodes())
    partition(node, *other);
}

void test_cluster::isolate(test_node& node) {
  partition_from_nodes(node);
  node.reaches_etcd = false;
}

void test_cluster::heal() {
  blocked_links.clear();
  for (auto* node : get_running_nodes())
    node->reaches_etcd = true;
}

// -- time ---------------------------------------------------------------------

void test_cluster::schedule_on_node(test_node& node, duration delay,
                                    std::function<void()> action) {
  schedule(delay, [&node, action = std::move(action)] {
    if (node.coordinator)
      action();
  });
}

// -- common steps -------------------------------------------------------------

test_node& test_cluster::bootstrap() {
  for (const auto* name : {"a", "b", "c", "d", "e"}) {
    start(name);
    run_for(timers.get_tick_interval() / 7);
  }
  return wait_until_stable();
}

test_node& test_cluster::wait_until_stable() {
  auto is_following = [this](test_node* node) {
    return node->has_lease() && node->leader == get_leader()->self.name
           && get_leader()->tracked_leases.contains(node->held_lease);
  };
  REQUIRE(run_until(2 * failover_timeout, [&] {
    return get_leader() != nullptr
           && std::ranges::all_of(get_running_nodes(), is_following)
           && get_leader()->tracked_leases.size() == get_running_nodes().size();
  }));
  tracked_lease_history.merge(get_held_leases());
  return *get_leader();
}

void test_cluster::commit_write(std::vector<store_change> changes) {
  auto& writer = *get_leader();
  writer.write(std::move(changes));
  REQUIRE(run_until(lease, [&] { return writer.writes.empty(); }));
  REQUIRE(writer.election);
}

std::vector<test_node*> test_cluster::get_running_nodes() {
  std::vector<test_node*> result;
  for (auto& node : incarnations_)
    if (node.coordinator)
      result.push_back(&node);
  return result;
}

test_node* test_cluster::get_leader() {
  for (auto& node : incarnations_)
    if (node.election && node.election->epoch == *epochs.rbegin())
      return &node;
  return nullptr;
}

test_node& test_cluster::get_follower() {
  auto all = get_running_nodes();
  return **std::find_if(all.rbegin(), all.rend(),
                        [](test_node* node) { return !node->election; });
}

std::set<coordination::lease_id>
test_cluster::get_held_leases(const test_node* except) {
  std::set<coordination::lease_id> result;
  for (auto* node : get_running_nodes())
    if (node != except && node->has_lease())
      result.insert(node->held_lease);
  return result;
}

bool test_cluster::has_lease_ended(coordination::lease_id id) {
  return get_leader() != nullptr && !get_leader()->tracked_leases.contains(id);
}

// -- the two backends ---------------------------------------------------------

std::unique_ptr<coordination::coordinator>
raft_test_cluster::make_coordinator(test_node& node) {
  coordination::raft::raft_settings settings{
    .self = node.self,
    .cluster_name = "shop",
    .bootstrap_voters = {make_node_address("a"), make_node_address("b"),
                         make_node_address("c")},
    .timers = timers,
    .wall_time_us = get_wall_time_us()};
  return std::make_unique<coordination::raft::raft_coordinator>(
    settings, disks[node.self.name], node, node);
}

void raft_test_cluster::wipe() {
  kill_all();
  disks.clear();
  // Epochs order the leaders of one log.
  epochs.clear();
}

etcd_test_cluster::etcd_test_cluster(const lines& options) {
  server.run(options);
}

std::unique_ptr<coordination::coordinator>
etcd_test_cluster::make_coordinator(test_node& node) {
  return std::make_unique<etcd::etcd_coordinator>(
    etcd::settings{node.self, root, timers, get_wall_time_us()}, node, node,
    node, node);
}

void etcd_test_cluster::wipe() {
  kill_all();
  server.wipe();
  server.run();
}

void etcd_test_cluster::deliver_request(test_node& from,
                                        const etcd::request& message,
                                        duration timeout,
                                        const etcd::client::handler& done) {
  auto outcome = !from.reaches_etcd ? request_outcome::request_lost
                 : choose_outcome   ? choose_outcome(message)
                                    : request_outcome::served;
  auto reply = outcome == request_outcome::request_lost
                 ? etcd::response{}
                 : execute_request(message);
  if (outcome != request_outcome::served)
    reply = {util::error{errc::unavailable, "no response"}};
  schedule_on_node(
    from, outcome == request_outcome::served ? latency : timeout - latency,
    [this, done, reply] { done(reply, now); });
}

etcd::response
etcd_test_cluster::execute_request(const etcd::request& message) {
  // etcd checks for expired leases twice a second.
  auto ttl = etcd::timing{timers}.get_registration_ttl();
  std::erase_if(expiries_, [this](const auto& entry) {
    const auto& [id, expiry] = entry;
    bool is_expired = expiry + 500ms <= now;
    if (is_expired)
      send_to_etcd(etcd::lease_revoke{id});
    return is_expired;
  });
  if (const auto* keep_alive = std::get_if<etcd::lease_keep_alive>(&message);
      keep_alive != nullptr && expiries_.contains(keep_alive->id))
    expiries_[keep_alive->id] = now + ttl;
  if (!std::holds_alternative<etcd::lease_grant>(message))
    return send_to_etcd(message);
  auto reply = send_to_etcd(etcd::lease_grant{1h});
  if (!reply.error)
    expiries_[reply.etcd_lease] = now + ttl;
  reply.ttl = ttl;
  return reply;
}

etcd::response etcd_test_cluster::list_keys(const std::string& prefix) {
  auto reply = send_to_etcd(etcd::make_prefix_range(root + prefix));
  REQUIRE_THAT(reply.error.message, Catch::Equals(""));
  return reply;
}

void etcd_test_cluster::delete_keys(const std::string& prefix) {
  auto keys = etcd::make_prefix_range(root + prefix);
  REQUIRE(
    send_to_etcd(etcd::txn{{}, {etcd::delete_range{keys.key, keys.range_end}}})
      .succeeded);
}

} // namespace swactor::test
