#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "unit/raft/raft_cluster.hpp"

using namespace swactor;
using namespace swactor::test;
using Catch::Contains;

namespace {

cluster_id get_cluster_id(raft_test_node& node) {
  return cluster_membership::parse_identity(node->get_cluster_identity())
    .value()
    .id;
}

/// Runs for `time`, and releases each lease that is lost meanwhile.
void run_releasing_leases(raft_cluster& cluster, duration time) {
  for (auto end = cluster.now + time; cluster.now < end; cluster.run_for(100ms))
    for (auto& node : cluster.nodes)
      if (node.instance && node.held_lease != lease_id{} && !node.has_lease())
        node.release_lease();
}

/// Voters a, b and c and the non-voter d, with one stored key.
struct running_cluster : raft_cluster {
  explicit running_cluster(size_t bootstrap_voters = 3)
    : raft_cluster(bootstrap_voters, 4 - bootstrap_voters) {
    sends_heartbeats = true;
    start_all();
    if (bootstrap_voters < 3) {
      settings.bootstrap_voters = {a.listen_address, b.listen_address,
                                   c.listen_address};
      kill(a);
      start(a);
      wait_until_stable();
      REQUIRE_FALSE(change_voters(&raft_coordinator::add_voter, "b"));
      REQUIRE_FALSE(change_voters(&raft_coordinator::add_voter, "c"));
    }
    commit_write({{"k", "v"}});
    run_for(10ms);
    original_id = get_cluster_id(a);
  }

  /// Checks that b and c are still the majority of the original cluster.
  void check_majority_is_intact() {
    for (auto* node : {&b, &c}) {
      CHECK_FALSE(node->failure);
      CHECK(node->has_lease());
      CHECK(node->backups.empty());
      CHECK(get_cluster_id(*node) == original_id);
    }
    auto& leader = b.leadership ? b : c;
    REQUIRE(leader.leadership);
    CHECK(leader.leadership->store.at("k") == "v");
  }

  raft_test_node& a = nodes[0];
  raft_test_node& b = nodes[1];
  raft_test_node& c = nodes[2];
  raft_test_node& d = nodes[3];
  cluster_id original_id;
};

/// Replaces voter c by d while c is isolated, and then ends the isolation.
void replace_isolated_voter(running_cluster& cluster) {
  cluster.isolate(cluster.c);
  run_releasing_leases(cluster, 5s);
  REQUIRE_FALSE(cluster.change_voters(&raft_coordinator::remove_voter, "c"));
  REQUIRE_FALSE(cluster.change_voters(&raft_coordinator::add_voter, "d"));
  cluster.blocked_links.clear();
}

} // namespace

TEST_CASE("a wiped bootstrap node rejoins the cluster that it created") {
  running_cluster cluster{1};
  cluster.wipe(cluster.a);
  cluster.settings.bootstrap_voters = {cluster.a.listen_address};
  cluster.start(cluster.a);
  run_releasing_leases(cluster, 8s);
  cluster.check_majority_is_intact();
  CHECK(cluster.a.has_lease());
  CHECK(get_cluster_id(cluster.a) == cluster.original_id);
  CHECK(cluster.a.has_logged("voters replace a"));
  SECTION("and can vote again") {
    CHECK_FALSE(cluster.change_voters(&raft_coordinator::add_voter, "a"));
    cluster.run_for(500ms);
    CHECK(cluster.a.has_logged("could bootstrap a second cluster"));
  }
  SECTION("and does not bootstrap when it is then isolated") {
    cluster.isolate(cluster.a);
    run_releasing_leases(cluster, 10s);
    CHECK(get_cluster_id(cluster.a) == cluster.original_id);
  }
}

TEST_CASE("a second cluster of the same name takes over no node") {
  running_cluster cluster{1};
  cluster.expects_one_history = false;
  cluster.wipe(cluster.a);
  cluster.isolate(cluster.a);
  cluster.settings.bootstrap_voters = {cluster.a.listen_address};
  SECTION("if a wiped bootstrap node has bootstrapped it behind a partition") {
    cluster.start(cluster.a);
  }
  SECTION("if it runs at a voter's former address") {
    cluster.a.name = "aa";
    cluster.start(cluster.a);
  }
  run_releasing_leases(cluster, 5s);
  cluster.blocked_links.clear();
  run_releasing_leases(cluster, 8s);
  cluster.check_majority_is_intact();
  CHECK(get_cluster_id(cluster.d) == cluster.original_id);
  CHECK(cluster.d.has_lease());
  CHECK(cluster.a.leadership);
  CHECK(cluster.a.connected_peers.empty());
  cluster.kill(cluster.b);
  run_releasing_leases(cluster, 8s);
  CHECK(get_cluster_id(cluster.c) == cluster.original_id);
}

TEST_CASE("a recovery beside a majority changes nothing for that majority") {
  running_cluster cluster;
  cluster.expects_one_history = false;
  cluster.kill(cluster.a);
  REQUIRE(cluster.recover(cluster.a));
  cluster.start(cluster.a);
  run_releasing_leases(cluster, 8s);
  cluster.check_majority_is_intact();
  CHECK_FALSE(cluster.a.leadership);
  SECTION("also across its next election") {
    cluster.kill(cluster.b);
    cluster.run_for(1s);
    cluster.start(cluster.b);
    run_releasing_leases(cluster, 8s);
    cluster.check_majority_is_intact();
  }
  SECTION("also when that majority is lost for several leases") {
    cluster.kill(cluster.b);
    run_releasing_leases(cluster, 10s);
    CHECK_FALSE(cluster.a.leadership);
    cluster.start(cluster.b);
    run_releasing_leases(cluster, 8s);
    cluster.check_majority_is_intact();
  }
  SECTION("also if a tick comes long after the last") {
    auto late = cluster.now + 1min;
    cluster.c->tick(late);
    CHECK(cluster.c->classify_peer(
            {"a", cluster.a.listen_address, cluster.a.incarnation},
            cluster.a->get_cluster_identity(), true, late)
          == affiliation::other_cluster);
  }
}

TEST_CASE("a worker leaves a recovery that its origin has blocked") {
  running_cluster cluster;
  cluster.expects_one_history = false;
  for (auto* node : {&cluster.a, &cluster.b, &cluster.c})
    cluster.kill(*node);
  run_releasing_leases(cluster, 5s);
  REQUIRE(cluster.recover(cluster.a));
  cluster.start(cluster.a);
  cluster.run_for(1s);
  REQUIRE(get_cluster_id(cluster.d) == get_cluster_id(cluster.a));
  cluster.start(cluster.b);
  cluster.start(cluster.c);
  run_releasing_leases(cluster, 12s);
  cluster.check_majority_is_intact();
  CHECK(get_cluster_id(cluster.d) == cluster.original_id);
  CHECK(cluster.d.has_lease());
  CHECK(cluster.a->get_view().leader.empty());
  CHECK_THAT(cluster.a->get_view().no_leader_reason,
             Contains("original cluster has a leader"));
}

TEST_CASE("recovery keeps the store and makes the survivor the only voter") {
  running_cluster cluster;
  auto before = *cluster.find_leader()->leadership;
  for (auto* node : {&cluster.a, &cluster.b, &cluster.c})
    cluster.kill(*node);
  REQUIRE(cluster.recover(cluster.c));
  CHECK_FALSE(cluster.recover(cluster.c));
  auto start = cluster.now;
  cluster.start(cluster.c);
  run_releasing_leases(cluster, 4s);
  REQUIRE(&cluster.wait_until_stable() == &cluster.c);
  CHECK(cluster.c.election_time - start >= 3060ms);
  CHECK(cluster.c.leadership->store.at("k") == "v");
  CHECK(cluster.c.leadership->min_token > before.min_token);
  CHECK(cluster.d->get_view().voters.size() == 1);
  SECTION("a lost voter that returns keeps its log as a backup and joins") {
    if (GENERATE(false, true)) {
      cluster.kill(cluster.c);
      REQUIRE(cluster.recover(cluster.c));
      cluster.start(cluster.c);
      run_releasing_leases(cluster, 4s);
    }
    auto old_log = cluster.a.disk;
    cluster.start(cluster.a);
    cluster.wait_until_stable();
    CHECK(cluster.a.backups == std::vector<std::vector<std::string>>{old_log});
    CHECK_FALSE(cluster.change_voters(&raft_coordinator::add_voter, "a"));
  }
  SECTION("lost voters that return empty can vote again") {
    for (auto* node : {&cluster.a, &cluster.b}) {
      cluster.wipe(*node);
      cluster.start(*node);
    }
    cluster.wait_until_stable();
    CHECK_FALSE(cluster.change_voters(&raft_coordinator::add_voter, "a"));
    CHECK_FALSE(cluster.change_voters(&raft_coordinator::add_voter, "b"));
    cluster.kill(cluster.c);
    CHECK(cluster.wait_until_stable().leadership->store.at("k") == "v");
  }
}

TEST_CASE("a removed voter and a restored one depose no leader") {
  running_cluster cluster;
  auto old_log = cluster.a.disk;
  replace_isolated_voter(cluster);
  cluster.kill(cluster.a);
  run_releasing_leases(cluster, 5s);
  cluster.commit_write({{"k", "newer"}});
  cluster.run_for(10ms);
  auto& leader = *cluster.find_leader();
  // Both logs list a, b and c as the voters, and a hears only c.
  cluster.a.disk = old_log;
  cluster.partition(cluster.a, cluster.b);
  cluster.partition(cluster.a, cluster.d);
  cluster.start(cluster.a);
  run_releasing_leases(cluster, 8s);
  CHECK_FALSE(cluster.a.leadership);
  CHECK_FALSE(cluster.c.leadership);
  CHECK(cluster.find_leader() == &leader);
}

TEST_CASE("a former voter follows a recovered cluster") {
  running_cluster cluster;
  REQUIRE_FALSE(cluster.change_voters(&raft_coordinator::remove_voter, "c"));
  cluster.run_for(10ms);
  cluster.kill(cluster.a);
  cluster.kill(cluster.b);
  REQUIRE(cluster.recover(cluster.b));
  cluster.start(cluster.b);
  run_releasing_leases(cluster, 4s);
  cluster.wait_until_stable();
  CHECK_FALSE(cluster.change_voters(&raft_coordinator::add_voter, "c"));
}

TEST_CASE("voters that are wiped one after another bootstrap again") {
  running_cluster cluster;
  cluster.committed_keys.clear();
  for (auto* node : {&cluster.a, &cluster.b, &cluster.c}) {
    cluster.wipe(*node);
    cluster.start(*node);
    run_releasing_leases(cluster, 5s);
    CHECK((get_cluster_id(cluster.a) == cluster.original_id)
          == (node != &cluster.c));
  }
  CHECK(cluster.wait_until_stable().leadership->store.empty());
}

TEST_CASE("a change of voters is refused while a config could bootstrap") {
  raft_cluster cluster{1, 2};
  cluster.start_all();
  CHECK_THAT(cluster.change_voters(&raft_coordinator::add_voter, "b").message,
             Contains("cluster.voters in the config of 'a'"));
  cluster.set_all_as_bootstrap_voters();
  CHECK_FALSE(cluster.change_voters(&raft_coordinator::add_voter, "b"));
}

TEST_CASE("an empty node joins only the cluster at its seeds") {
  running_cluster cluster;
  cluster.kill(cluster.d);
  cluster.settings.bootstrap_voters = {{"127.0.0.1", 9}};
  cluster.start(cluster.d);
  cluster.run_for(5s);
  CHECK_FALSE(get_cluster_id(cluster.d));
  CHECK(cluster.d.leader.empty());
  CHECK(cluster.change_voters(&raft_coordinator::add_voter, "d").code
        == errc::unreachable);
}

TEST_CASE("a malformed identity belongs to another cluster") {
  running_cluster cluster;
  auto identity = cluster.b->get_cluster_identity();
  for (size_t size = 1; size < identity.size(); ++size)
    CHECK(cluster.a->classify_peer(
            {"b", cluster.b.listen_address, cluster.b.incarnation},
            identity.substr(0, size), true, cluster.now)
          == affiliation::other_cluster);
  CHECK_FALSE(cluster.a.failure);
}

TEST_CASE("stale reports of the lost leader do not block a recovery") {
  running_cluster cluster;
  auto stale_identity = cluster.d->get_cluster_identity();
  for (auto& node : cluster.nodes)
    cluster.kill(node);
  REQUIRE(cluster.recover(cluster.a));
  cluster.start(cluster.a);
  cluster.run_for(200ms);
  for (const auto* peer : {&cluster.b, &cluster.d}) {
    cluster.a->classify_peer(
      {peer->name, peer->listen_address, peer->incarnation}, stale_identity,
      false, cluster.now);
    cluster.run_for(2s);
  }
  run_releasing_leases(cluster, 3s);
  CHECK(cluster.a.leadership);
}

TEST_CASE("a removed voter ends the campaign that it began while cut off") {
  running_cluster cluster;
  auto old_log = cluster.b.disk;
  replace_isolated_voter(cluster);
  cluster.kill(cluster.b);
  run_releasing_leases(cluster, 5s);
  auto& leader = *cluster.find_leader();
  auto leader_epoch = leader.leadership->epoch;
  // The restored log lets b vote for c, which is the only node that it hears.
  cluster.b.disk = old_log;
  cluster.partition(cluster.b, cluster.a);
  cluster.partition(cluster.b, cluster.d);
  cluster.start(cluster.b);
  run_releasing_leases(cluster, 8s);
  REQUIRE(leader.leadership);
  CHECK(leader.leadership->epoch == leader_epoch);
}
