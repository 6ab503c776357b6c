// The contract of coordination/coordinator.hpp, for both backends.

#include "coordinator_fixture.hpp"

#include <format>

using namespace swactor;
using namespace swactor::test;
using namespace std::string_literals;

#define TEST_BOTH_BACKENDS(name)                                               \
  TEMPLATE_TEST_CASE(name, "", raft_test_cluster, etcd_test_cluster)

namespace {

/// Kills the leader, starts it again, and returns the next leader's initial
/// state.
coordination::election_record change_leader(test_cluster& cluster) {
  auto& old = *cluster.get_leader();
  cluster.kill(old);
  cluster.start(old.self.name);
  REQUIRE(cluster.run_until(cluster.failover_timeout,
                            [&] { return cluster.get_leader() != nullptr; }));
  return cluster.get_leader()->election.value_or(
    coordination::election_record{});
}

} // namespace

TEST_BOTH_BACKENDS("a new cluster waits one lease and then has one leader") {
  TestType cluster;
  auto start_time = cluster.now;
  auto& leader = cluster.bootstrap();
  CHECK(cluster.now - start_time > cluster.lease);
  CHECK(leader.election->store.empty());
  auto held_leases = cluster.get_held_leases();
  CHECK(held_leases.size() == 5);
  cluster.run_for(5 * cluster.lease);
  CHECK(cluster.get_held_leases() == held_leases);
  CHECK(cluster.epochs.size() == 1);
  CHECK(cluster.get_follower().coordinator->get_view().leader
        == leader.self.name);
}

TEST_BOTH_BACKENDS("the next leader gets all writes in their order") {
  TestType cluster;
  auto& leader = cluster.bootstrap();
  std::string all_bytes(256, '\0');
  std::iota(all_bytes.begin(), all_bytes.end(), '\0');
  const lines unusual_keys{"", "a\0b"s, "../live/leader", "größe/猫",
                           std::string(255, '"')};
  leader.write({{"gone", "1"}, {"twice", "1"}, {"twice", "2"}, {"empty", ""}});
  leader.write({});
  leader.write({{"gone", {}}, {"never", {}}});
  for (const auto& key : unusual_keys)
    leader.write({{key, all_bytes + key}});
  cluster.commit_write({});
  auto next = change_leader(cluster).store;
  CHECK(next == cluster.acknowledged);
  CHECK(next.size() == unusual_keys.size() + 2);
  CHECK(next["twice"] == "2");
}

TEST_BOTH_BACKENDS("a write of 100000 changes or of megabytes is kept") {
  TestType cluster;
  cluster.bootstrap();
  std::vector<store_change> changes;
  changes.reserve(100'000);
  for (int i = 0; i < 100'000; ++i)
    changes.push_back({std::format("child/{}", i), std::to_string(i)});
  cluster.commit_write(std::move(changes));
  cluster.commit_write({{"large", std::string(3 << 20, 'x')}});
  auto next = change_leader(cluster).store;
  CHECK(next.size() == 100'001);
  CHECK(bool{next == cluster.acknowledged});
}

TEST_BOTH_BACKENDS("a large write that is interrupted is atomic") {
  TestType cluster;
  cluster.bootstrap();
  cluster.commit_write({{"first", "old"}, {"last", "old"}});
  std::set<bool> outcomes;
  for (duration time : {0ms, 2ms, 4ms, 100ms}) {
    auto marker = std::to_string(time.count());
    cluster.wait_until_stable().write({{"first", marker},
                                       {"bulk", std::string(600 << 10, 'x')},
                                       {"last", marker}});
    cluster.run_for(time);
    auto next = change_leader(cluster).store;
    CHECK(next["first"] == next["last"]);
    outcomes.insert(next["last"] == marker);
  }
  CHECK(outcomes.size() == 2);
}

TEST_BOTH_BACKENDS("a partitioned leader commits and confirms nothing") {
  TestType cluster;
  auto& old = cluster.bootstrap();
  auto stale_epoch = old.election->epoch;
  cluster.isolate(old);
  old.write({});
  old.write({{"late", "1"}});
  REQUIRE(
    cluster.run_until(cluster.lease, [&] { return old.writes.size() != 2; }));
  CHECK(!old.election);
  REQUIRE(cluster.run_until(cluster.failover_timeout,
                            [&] { return cluster.get_leader() != nullptr; }));
  cluster.heal();
  cluster.wait_until_stable().coordinator->write(stale_epoch, {{"stale", "1"}},
                                                 cluster.now);
  cluster.commit_write({{"current", "1"}});
  CHECK(change_leader(cluster).store == store_contents{{"current", "1"}});
}

TEST_BOTH_BACKENDS(
  "the lease of a lost node ends in time and affects no other lease") {
  TestType cluster;
  cluster.bootstrap();
  const std::map<std::string, std::function<void(test_node&)>> faults{
    {"killed", [&](test_node& node) { cluster.kill(node); }},
    {"isolated", [&](test_node& node) { cluster.isolate(node); }},
    {"partitioned from the nodes",
     [&](test_node& node) { cluster.partition_from_nodes(node); }},
  };
  for (const auto& [kind, inject_fault] : faults) {
    for (bool is_leader : {false, true}) {
      CAPTURE(kind, is_leader);
      auto& victim = is_leader ? *cluster.get_leader() : cluster.get_follower();
      auto lost_lease = victim.held_lease;
      auto others = cluster.get_held_leases(&victim);
      victim.releases_refused_lease = false;
      inject_fault(victim);
      REQUIRE(cluster.run_until(cluster.failover_timeout, [&] {
        return cluster.has_lease_ended(lost_lease);
      }));
      victim.releases_refused_lease = true;
      cluster.run_for(cluster.lease);
      CHECK(cluster.get_leader()->tracked_leases == others);
      cluster.heal();
      if (!victim.coordinator)
        cluster.start(victim.self.name);
      cluster.wait_until_stable();
    }
  }
}

TEST_BOTH_BACKENDS(
  "a partition between the leader and one node ends one lease") {
  TestType cluster;
  auto& leader = cluster.bootstrap();
  auto& victim = cluster.get_follower();
  auto others = cluster.get_held_leases(&victim);
  cluster.partition(leader, victim);
  cluster.run_for(2 * cluster.failover_timeout);
  CHECK(cluster.get_held_leases() == others);
  CHECK(leader.tracked_leases == others);
  CHECK(cluster.epochs.size() == 1);
  CHECK(victim.coordinator->get_view().leader.empty());
}

TEST_BOTH_BACKENDS("a released lease ends at once and a new lease follows") {
  TestType cluster;
  cluster.bootstrap();
  auto& holder = cluster.get_follower();
  auto first = holder.held_lease;
  holder.release_lease();
  CHECK(cluster.run_until(cluster.timers.get_tick_interval(),
                          [&] { return cluster.has_lease_ended(first); }));
  cluster.wait_until_stable();
  CHECK(holder.held_lease != first);
}

TEST_BOTH_BACKENDS(
  "a leader that leaves is replaced before its lease would expire") {
  TestType cluster;
  auto& old = cluster.bootstrap();
  auto others = cluster.get_held_leases(&old);
  old.coordinator->leave(cluster.now);
  cluster.run_for(cluster.timers.get_renewal_interval());
  CHECK(old.election);
  CHECK(!old.coordinator->has_left());
  old.release_lease();
  REQUIRE(cluster.run_until(cluster.lease / 4,
                            [&] { return old.coordinator->has_left(); }));
  cluster.kill(old);
  CHECK(cluster.run_until(cluster.lease / 4, [&] {
    return cluster.get_leader() != nullptr
           && cluster.get_leader()->tracked_leases == others;
  }));
}

TEST_BOTH_BACKENDS("a suspended node loses its lease and the leadership") {
  TestType cluster;
  cluster.bootstrap();
  auto& node =
    GENERATE(false, true) ? *cluster.get_leader() : cluster.get_follower();
  node.releases_refused_lease = GENERATE(false, true);
  auto lease = node.held_lease;
  auto lease_end = node.lease_expiry;
  auto other_leases = cluster.get_held_leases(&node);
  node.coordinator->set_suspended(true, cluster.now);
  REQUIRE(cluster.run_until(2 * cluster.lease,
                            [&] { return cluster.has_lease_ended(lease); }));
  cluster.run_for(2 * cluster.lease);
  CHECK(node.lease_expiry == lease_end);
  CHECK(!node.election);
  CHECK(cluster.get_leader()->tracked_leases == other_leases);

  node.releases_refused_lease = true;
  node.coordinator->set_suspended(false, cluster.now);
  CHECK(cluster.wait_until_stable().tracked_leases.contains(node.held_lease));
}

TEST_BOTH_BACKENDS("a short suspension ends no lease") {
  TestType cluster;
  cluster.bootstrap();
  auto leases = cluster.get_held_leases();
  auto& node =
    GENERATE(false, true) ? *cluster.get_leader() : cluster.get_follower();
  node.coordinator->set_suspended(true, cluster.now);
  cluster.run_for(cluster.lease / 4);
  node.coordinator->set_suspended(false, cluster.now);
  cluster.run_for(cluster.failover_timeout);
  CHECK(cluster.wait_until_stable().tracked_leases == leases);
}

TEST_BOTH_BACKENDS(
  "suspended nodes elect another node and replicate its writes") {
  TestType cluster;
  auto& old = cluster.bootstrap();
  // The first two nodes are voters.
  auto& active = *cluster.get_running_nodes().at(
    cluster.get_running_nodes().front() == &old ? 1 : 0);
  for (auto* node : cluster.get_running_nodes())
    if (node != &active)
      node->coordinator->set_suspended(true, cluster.now);
  REQUIRE(cluster.run_until(cluster.failover_timeout,
                            [&] { return cluster.get_leader() == &active; }));
  cluster.commit_write({{"key", "value"}});
}

TEST_BOTH_BACKENDS("an isolated node can still leave") {
  TestType cluster;
  cluster.bootstrap();
  auto& node = cluster.get_follower();
  cluster.isolate(node);
  node.coordinator->leave(cluster.now);
  CHECK(cluster.run_until(cluster.failover_timeout,
                          [&] { return node.coordinator->has_left(); }));
}

TEST_BOTH_BACKENDS(
  "a restarted node waits for the lease of its previous incarnation") {
  TestType cluster;
  cluster.bootstrap();
  auto& old = cluster.get_follower();
  cluster.kill(old);
  auto& restarted = cluster.start(old.self.name);
  REQUIRE(cluster.run_until(cluster.failover_timeout,
                            [&] { return restarted.has_lease(); }));
  CHECK(cluster.now >= old.lease_expiry);
}

TEST_BOTH_BACKENDS(
  "the store outlives all nodes and tokens outlive the store") {
  TestType cluster;
  auto min_token = cluster.bootstrap().election->min_token;
  cluster.commit_write({{"key", "value"}});
  for (auto* node : cluster.get_running_nodes())
    cluster.kill(*node);
  CHECK(cluster.bootstrap().election->store == cluster.acknowledged);
  cluster.wipe();
  auto next = *cluster.bootstrap().election;
  CHECK(next.store.empty());
  CHECK(number(next.min_token) > number(min_token) + cluster.lease / 1us);
}

TEST_BOTH_BACKENDS("random faults violate no invariant and lose no write") {
  TestType cluster;
  cluster.bootstrap();
  std::mt19937 rng{1};
  for (int round = 0; round < 40; ++round) {
    auto nodes = cluster.get_running_nodes();
    auto* victim = nodes[rng() % nodes.size()];
    if (auto* leader = cluster.get_leader()) {
      leader->write({{std::to_string(round), "written"}});
      victim = rng() % 2 == 0 ? leader : victim;
    }
    cluster.run_for(1ms * (rng() % 4));
    victim->releases_refused_lease = rng() % 2 == 0;
    if (auto kind = rng() % 6; kind == 0) {
      cluster.kill(*victim);
      cluster.start(victim->self.name);
    } else if (kind == 1) {
      cluster.isolate(*victim);
    } else if (kind == 2) {
      cluster.partition(*victim, *nodes[rng() % nodes.size()]);
    } else {
      cluster.heal();
    }
    cluster.run_for(cluster.lease / 10 * (rng() % 15));
  }
  cluster.heal();
  for (auto* node : cluster.get_running_nodes())
    node->releases_refused_lease = true;
  cluster.run_for(cluster.failover_timeout);
  cluster.wait_until_stable();
  CHECK(cluster.acknowledged.size() > 10);
  CHECK(
    std::ranges::includes(change_leader(cluster).store, cluster.acknowledged));
}
