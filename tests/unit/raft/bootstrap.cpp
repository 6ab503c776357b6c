#include "unit/raft/raft_cluster.hpp"

using namespace swactor;
using namespace swactor::test;
using Catch::Contains;

TEST_CASE("bootstrap waits for every listed voter and names the missing ones") {
  raft_cluster cluster{3, 0};
  cluster.start(cluster["a"]);
  cluster.start(cluster["b"]);
  cluster.run_for(10s);
  CHECK(cluster["a"].leader.empty());
  CHECK_THAT(cluster["b"]->get_view().no_leader_reason,
             Contains("127.0.0.1:4203") && !Contains("4201"));
  CHECK(cluster["a"].has_logged("127.0.0.1:4203"));
  cluster.start(cluster["c"]);
  CHECK(cluster.run_until(50ms, [&] { return cluster["c"].has_lease(); }));
}

TEST_CASE("voters whose lists differ do not bootstrap") {
  raft_cluster cluster{3, 0};
  cluster.start(cluster["b"]);
  cluster.start(cluster["c"]);
  cluster.settings.bootstrap_voters.pop_back();
  cluster.start(cluster["a"]);
  cluster.run_for(5s);
  CHECK_THAT(cluster["a"]->get_view().no_leader_reason,
             Contains("lists other voters"));
}

TEST_CASE("a crash of all nodes at any time during bootstrap loses no vote") {
  for (auto crash_time = 0us; crash_time < 20ms; crash_time += 500us) {
    raft_cluster cluster{3, 0};
    for (auto& node : cluster.nodes)
      cluster.start(node);
    cluster.run_for(crash_time);
    for (auto& node : cluster.nodes)
      cluster.kill(node);
    for (const auto& voter : cluster.start_all()->get_view().voters)
      CHECK(voter.reachable);
  }
}

TEST_CASE("the lease grace period continues after a leader change") {
  raft_cluster cluster{3, 0};
  auto bootstrap_time = cluster.now;
  for (auto& node : cluster.nodes)
    cluster.start(node);
  cluster.run_for(2s);
  REQUIRE(cluster["b"].leader == "a");
  CHECK(cluster["b"].has_lease());
  CHECK(cluster.leaders_by_epoch.empty());
  cluster.kill(cluster["a"]);
  auto& second = cluster.wait_until_stable();
  CHECK(second.election_time - bootstrap_time > 3060ms);
  cluster.start(cluster["a"]);
  cluster.kill(second);
  CHECK(cluster.run_until(1s, [&] { return cluster.find_leader(); }));
}

TEST_CASE("a non-voter joins a cluster that was bootstrapped again") {
  raft_cluster cluster{3, 1};
  auto before = *cluster.start_all().leadership;
  auto& worker = cluster["d"];
  auto old_lease = worker.held_lease;
  for (const auto* name : {"a", "b", "c"})
    cluster.wipe(cluster[name]);
  auto wall_time = cluster.get_wall_time_us();
  for (const auto* name : {"a", "b", "c"})
    cluster.start(cluster[name]);
  cluster.sends_heartbeats = true;
  REQUIRE(cluster.run_until(4s, [&] { return !worker.has_lease(); }));
  worker.release_lease();
  auto& after = *cluster.wait_until_stable().leadership;
  CHECK(worker.held_lease > old_lease);
  CHECK(after.epoch > before.epoch);
  CHECK(number(after.min_token) >= wall_time);
}

TEST_CASE("a log that contradicts the settings is rejected") {
  raft_cluster cluster{3, 1};
  cluster.start_all();
  auto& node = cluster["a"];
  cluster.kill(node);
  auto check_start_fails = [&](std::string text) {
    CHECK_THROWS_WITH(cluster.start(node), Contains(text));
  };
  SECTION("the log of another cluster") {
    cluster.settings.cluster_name = "bank";
    check_start_fails("belongs to cluster 'shop'");
  }
  SECTION("the log of another node") {
    node.disk = cluster["b"].disk;
    check_start_fails("belongs to node 'b'");
  }
  SECTION("a log with several voters in single-node mode") {
    cluster.settings.is_single_node = true;
    check_start_fails("other voters");
  }
  SECTION("an empty log in a recovery") {
    node.disk.clear();
    CHECK_THROWS_WITH(cluster.recover(node), Contains("nothing to recover"));
  }
}

TEST_CASE("a single node has no grace period and its lease never expires") {
  raft_cluster cluster{1, 0};
  cluster.settings.is_single_node = true;
  auto& node = cluster["a"];
  for (int restart_count = 0; restart_count < 2; ++restart_count) {
    auto start = cluster.now;
    cluster.start_all();
    CHECK(cluster.now - start < 20ms);
    CHECK(node.lease_expiry == never);
    CHECK(node.leadership->store.size() == size_t(restart_count));
    cluster.commit_write({{std::to_string(restart_count), "v"}});
    CHECK_FALSE(
      cluster.run_until(10s, [&] { return !cluster.ended_leases.empty(); }));
    cluster.kill(node);
    ++node.listen_address.port;
  }
  cluster.start_all();
  node->leave(cluster.now);
  node.release_lease();
  CHECK(cluster.run_until(20ms, [&] { return node->has_left(); }));
}
