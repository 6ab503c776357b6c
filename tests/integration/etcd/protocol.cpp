// The failure modes that are specific to the etcd backend.

#include "coordinator_fixture.hpp"

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "util/codec.hpp"

#include <format>

using namespace swactor;
using namespace swactor::test;
using coordination::affiliation;

namespace {

/// Tells whether a request writes to the store.
bool is_store_write(const etcd::request& message) {
  const auto* request_txn = std::get_if<etcd::txn>(&message);
  return request_txn != nullptr && !request_txn->failure.empty()
         && !request_txn->success.empty()
         && std::holds_alternative<etcd::put>(request_txn->success.front());
}

struct etcd_cluster : etcd_test_cluster {
  using etcd_test_cluster::etcd_test_cluster;

  void revoke_all_etcd_leases() {
    for (const auto& pair : list_keys("live/nodes/").kvs)
      REQUIRE(!send_to_etcd(etcd::lease_revoke{pair.etcd_lease}).error);
  }

  store_contents fail_over_and_get_store() {
    kill(*get_leader());
    return wait_until_stable()
      .election.value_or(coordination::election_record{})
      .store;
  }

  void put_key(const std::string& key, const std::string& value) {
    REQUIRE(
      send_to_etcd(etcd::txn{{}, {etcd::put{root + key, value}}}).succeeded);
  }

  /// Returns a txn that writes the cluster's current keys.
  etcd::txn take_snapshot() {
    etcd::txn snapshot;
    for (const auto& pair : list_keys("").kvs)
      snapshot.success.emplace_back(
        etcd::put{pair.key, pair.value, pair.etcd_lease});
    return snapshot;
  }

  void restore_snapshot(const etcd::txn& snapshot) {
    delete_keys("");
    REQUIRE(send_to_etcd(snapshot).succeeded);
  }

  affiliation classify(const test_node& node, const test_node& peer) {
    return node.coordinator->classify_peer(
      peer.self, peer.coordinator->get_cluster_identity(), false, now);
  }

  /// Classifies `peer` at each tick, as heartbeats do, and returns all results.
  std::set<affiliation> classify_for(duration time, const test_node& node,
                                     const test_node& peer) {
    std::set<affiliation> results;
    for (auto end = now + time; now < end; run_for(timers.get_tick_interval()))
      results.insert(classify(node, peer));
    return results;
  }
};

struct small_quota_cluster : etcd_cluster {
  small_quota_cluster() : etcd_cluster({"--quota-backend-bytes=1000000"}) {}
};

} // namespace

TEST_CASE_METHOD(etcd_cluster, "an idle cluster adds nothing to the history") {
  bootstrap();
  auto before = list_keys("").revision;
  commit_write({});
  run_for(10 * lease);
  CHECK(list_keys("").revision == before);
}

TEST_CASE_METHOD(etcd_cluster, "nodes discover each other through etcd") {
  auto& leader = bootstrap();
  CHECK(leader.peer_addresses.size() == 4);
  CHECK(get_follower().coordinator->get_view().voters.size() == 5);
}

TEST_CASE_METHOD(etcd_cluster, "a second node with the same name is rejected") {
  bootstrap();
  auto held_leases = get_held_leases();
  auto& duplicate = start(get_follower().self.name);
  REQUIRE(run_until(failover_timeout, [&] { return bool{duplicate.error}; }));
  CHECK(duplicate.error.code == errc::name_taken);
  CHECK(get_held_leases() == held_leases);
}

TEST_CASE_METHOD(etcd_cluster, "revoking all etcd leases ends no lease") {
  bootstrap();
  auto held_leases = get_held_leases();
  revoke_all_etcd_leases();
  run_for(failover_timeout);
  CHECK(wait_until_stable().tracked_leases == held_leases);
}

TEST_CASE_METHOD(etcd_cluster, "a deleted key ends no lease early") {
  bootstrap();
  auto& holder = GENERATE(false, true) ? *get_leader() : get_follower();
  auto lost_lease = holder.held_lease;
  holder.releases_refused_lease = false;
  isolate(holder);
  SECTION("its etcd lease is revoked") {
    revoke_all_etcd_leases();
  }
  SECTION("all keys are deleted") {
    delete_keys("");
  }
  REQUIRE(
    run_until(failover_timeout, [&] { return has_lease_ended(lost_lease); }));
  CHECK(now >= holder.lease_expiry);
}

TEST_CASE_METHOD(etcd_cluster, "a cluster survives a wipe with a slow clock") {
  auto min_token = bootstrap().election->min_token;
  wall_time_at_zero -= 24h / 1us;
  auto& slow_node = start("f");
  wait_until_stable();
  for (auto* node : get_running_nodes())
    if (node != &slow_node)
      kill(*node);
  server.wipe();
  server.run();
  REQUIRE(run_until(failover_timeout,
                    [&] { return slow_node.election.has_value(); }));
  CHECK(number(slow_node.election->min_token)
        > number(min_token) + lease / 1us);
}

TEST_CASE_METHOD(etcd_cluster, "a restore of older keys ends no lease early") {
  bootstrap();
  auto snapshot = take_snapshot();
  auto& new_node = start("f");
  wait_until_stable();
  new_node.releases_refused_lease = false;
  isolate(new_node);
  restore_snapshot(snapshot);
  REQUIRE(run_until(failover_timeout,
                    [&] { return has_lease_ended(new_node.held_lease); }));
  CHECK(now >= new_node.lease_expiry);
}

TEST_CASE_METHOD(etcd_cluster, "a node that has lost only etcd is evicted") {
  bootstrap();
  auto& victim = GENERATE(false, true) ? *get_leader() : get_follower();
  auto lost_lease = victim.held_lease;
  auto others = get_held_leases(&victim);
  victim.reaches_etcd = false;
  REQUIRE(
    run_until(failover_timeout, [&] { return has_lease_ended(lost_lease); }));
  CHECK(get_leader()->tracked_leases == others);
}

TEST_CASE_METHOD(etcd_cluster,
                 "an evicted node is notified and releases its lease") {
  bootstrap();
  auto& victim = get_follower();
  auto lost_lease = victim.held_lease;
  partition_from_nodes(victim);
  REQUIRE(run_until(lease, [&] { return victim.is_lease_refused; }));
  CHECK(run_until(lease / 4, [&] { return has_lease_ended(lost_lease); }));
  CHECK_THAT(victim.coordinator->get_view().no_leader_reason,
             contains("but is unreachable"));
}

TEST_CASE_METHOD(etcd_cluster, "the last running node becomes the leader") {
  bootstrap();
  auto& last = get_follower();
  for (auto* node : get_running_nodes())
    if (node != &last)
      kill(*node);
  CHECK(run_until(failover_timeout, [&] {
    return last.tracked_leases == std::set{last.held_lease};
  }));
}

TEST_CASE_METHOD(etcd_cluster, "etcd may be unresponsive for half a lease") {
  bootstrap();
  auto held_leases = get_held_leases();
  for (int phase = 0; phase < 5; ++phase) {
    choose_outcome = [](auto&) { return request_outcome::request_lost; };
    run_for(lease / 2);
    choose_outcome = nullptr;
    run_for(lease + timers.get_tick_interval());
  }
  CHECK(get_held_leases() == held_leases);
}

TEST_CASE_METHOD(etcd_cluster,
                 "a write whose response is lost is applied once") {
  auto& first = bootstrap();
  int write_count = 0;
  choose_outcome = [&](const etcd::request& message) {
    return is_store_write(message) && ++write_count == 1
             ? request_outcome::response_lost
             : request_outcome::served;
  };
  commit_write({{"key", "value"}});
  CHECK(write_count == 2);
  CHECK(get_leader() == &first);
  // One chunk, and the version.
  CHECK(list_keys("store/").kvs.size() == 2);
  CHECK(fail_over_and_get_store() == acknowledged);
}

TEST_CASE_METHOD(etcd_cluster, "a delayed duplicate of a write has no effect") {
  bootstrap();
  std::optional<etcd::request> delayed;
  choose_outcome = [&](const etcd::request& message) {
    if (!is_store_write(message) || delayed)
      return request_outcome::served;
    delayed = message;
    return request_outcome::request_lost;
  };
  commit_write({{"key", "old"}});
  commit_write({{"key", "new"}});
  CHECK(!send_to_etcd(delayed.value_or(etcd::txn{})).succeeded);
  CHECK(fail_over_and_get_store() == store_contents{{"key", "new"}});
}

TEST_CASE_METHOD(etcd_cluster, "a write of a replaced leader fails") {
  auto& old = bootstrap();
  std::vector<store_change> changes(GENERATE(0, 1), {"late", "1"});
  partition_from_nodes(old);
  REQUIRE(run_until(lease, [&] { return get_leader() != &old; }));
  REQUIRE(old.election);
  old.write(changes);
  REQUIRE(run_until(10ms, [&] { return old.writes.empty(); }));
  CHECK(!old.election);
  CHECK(list_keys("store/").kvs.empty());
}

TEST_CASE_METHOD(etcd_cluster, "a cluster forms although responses are lost") {
  std::mt19937 rng{1};
  choose_outcome = [&](const etcd::request& message) {
    const auto* request_txn = std::get_if<etcd::txn>(&message);
    bool is_change = request_txn != nullptr && !request_txn->compares.empty();
    return is_change && rng() % 2 == 0 ? request_outcome::response_lost
                                       : request_outcome::served;
  };
  CHECK(bootstrap().tracked_leases.size() == 5);
}

TEST_CASE_METHOD(etcd_cluster, "the store stays small and is read in pages") {
  bootstrap();
  for (int i = 0; i < 400; ++i)
    commit_write({{std::to_string(i % 10), std::to_string(i)}});
  auto chunk_count = list_keys("store/").kvs.size();
  CHECK(chunk_count < 300);
  // More than two pages, between which etcd drops its history.
  CHECK(chunk_count > 128);
  choose_outcome = [&](const etcd::request& message) {
    if (const auto* request_txn = std::get_if<etcd::txn>(&message);
        request_txn != nullptr && !request_txn->compares.empty()) {
      auto reply = send_to_etcd(etcd::txn{{}, {etcd::put{"/other", ""}}});
      server.post("kv/compaction", {{"revision", reply.revision}});
    }
    return request_outcome::served;
  };
  CHECK(fail_over_and_get_store() == acknowledged);
}

TEST_CASE_METHOD(etcd_cluster, "a corrupt store stops no child") {
  bootstrap();
  for (const auto* key : {"1", "2", "3"})
    commit_write({{key, ""}});
  auto chunks = list_keys("store/").kvs;
  SECTION("a chunk is missing") {
    send_to_etcd(
      etcd::txn{{}, {etcd::delete_range{chunks[GENERATE(0, 1, 2)].key}}});
  }
  SECTION("a write is malformed") {
    auto value = util::encode(etcd::chunk{true, true, false, "\x05garbage"});
    send_to_etcd(etcd::txn{{}, {etcd::put{chunks[1].key, value}}});
  }
  kill(*get_leader());
  auto held_leases = get_held_leases();
  run_for(failover_timeout);
  CHECK(get_leader() == nullptr);
  CHECK(get_held_leases() == held_leases);
  CHECK(std::ranges::any_of(get_running_nodes(), [](test_node* node) {
    return contains("store in etcd cannot be read")
      .match(node->coordinator->get_view().no_leader_reason);
  }));
  delete_keys("");
  CHECK(wait_until_stable().election->store.empty());
}

TEST_CASE_METHOD(small_quota_cluster,
                 "a full etcd keeps its leader and ends leases") {
  auto& first = bootstrap();
  auto held_leases = get_held_leases();
  commit_write({{"small", "1"}});
  first.write({{"large", std::string(2 << 20, 'x')}});
  // etcd measures its file, which grows with a delay.
  REQUIRE(wait_until([&] {
    run_for(1ms);
    if (first.writes.empty())
      first.write({{"more", std::string(10 << 10, 'x')}});
    return bool{first.store_error};
  }));
  REQUIRE(wait_until(
    [&] { return server.post("maintenance/alarm").contains("alarms"); }));
  CHECK_THAT(first.store_error.message, contains("database space exceeded"));
  run_for(failover_timeout);
  CHECK(get_held_leases() == held_leases);
  REQUIRE(get_leader() == &first);

  for (bool is_killed : {true, false}) {
    auto& victim =
      *get_running_nodes().at(get_running_nodes().front() == &first ? 1 : 0);
    auto lost_lease = victim.held_lease;
    if (is_killed)
      kill(victim);
    else
      partition_from_nodes(victim);
    REQUIRE(
      run_until(failover_timeout, [&] { return has_lease_ended(lost_lease); }));
    held_leases.erase(lost_lease);
    if (!is_killed)
      kill(victim);
  }
  CHECK(get_held_leases() == held_leases);

  server.run();
  json alarm = server.post("maintenance/alarm")["alarms"][0];
  alarm["action"] = "DEACTIVATE";
  server.post("maintenance/alarm", alarm);
  REQUIRE(run_until(lease, [&] { return first.writes.empty(); }));
  CHECK(!first.store_error);
  CHECK(&wait_until_stable() == &first);
  CHECK(first.tracked_leases == held_leases);
  CHECK(bool{fail_over_and_get_store() == acknowledged});
}

TEST_CASE_METHOD(etcd_cluster,
                 "the leader restores writes that etcd has lost") {
  auto& first = bootstrap();
  commit_write({{"old", "1"}, {"removed", "1"}});
  auto snapshot = take_snapshot();
  commit_write({{"added", "1"}, {"removed", {}}});
  SECTION("all keys are deleted") {
    delete_keys("");
  }
  SECTION("only the store is deleted") {
    delete_keys("store/");
  }
  SECTION("the store is deleted just before a write") {
    delete_keys("store/");
    first.write({{"unacknowledged", "1"}});
  }
  SECTION("a snapshot is restored") {
    restore_snapshot(snapshot);
  }
  SECTION("etcd returns empty after an outage") {
    choose_outcome = [](auto&) { return request_outcome::request_lost; };
    run_for(failover_timeout);
    delete_keys("");
    choose_outcome = nullptr;
  }
  SECTION("another node is elected first") {
    first.reaches_etcd = false;
    delete_keys("");
    REQUIRE(run_until(failover_timeout, [&] {
      return get_leader() != nullptr && get_leader() != &first;
    }));
    first.reaches_etcd = true;
  }
  run_for(failover_timeout);
  CHECK(wait_until_stable().election->store == acknowledged);
  CHECK(fail_over_and_get_store() == acknowledged);
}

TEST_CASE_METHOD(etcd_cluster, "a former leader restores no outdated store") {
  auto& first = bootstrap();
  commit_write({{"key", "old"}});
  first.reaches_etcd = false;
  REQUIRE(run_until(failover_timeout, [&] {
    return get_leader() != nullptr && get_leader() != &first;
  }));
  commit_write({{"key", "new"}});
  delete_keys("");
  first.reaches_etcd = true;
  run_for(failover_timeout);
  CHECK(wait_until_stable().election->store == acknowledged);
}

TEST_CASE_METHOD(etcd_cluster,
                 "a restore that no node detects ends no lease early") {
  auto& first = bootstrap();
  for (auto* node : get_running_nodes()) {
    node->coordinator->leave(now);
    node->release_lease();
    REQUIRE(run_until(lease, [&] { return node->coordinator->has_left(); }));
    kill(*node);
  }
  auto snapshot = take_snapshot();
  auto& holder = start(first.self.name);
  wait_until_stable();
  holder.releases_refused_lease = false;
  isolate(holder);
  restore_snapshot(snapshot);
  auto& successor = start("f");
  partition_from_nodes(holder);
  REQUIRE(run_until(failover_timeout,
                    [&] { return successor.election.has_value(); }));
  CHECK(now >= holder.lease_expiry);
}

TEST_CASE_METHOD(etcd_cluster, "a released lease does not hide a restore") {
  auto& first = bootstrap();
  auto& other = get_follower();
  auto snapshot = take_snapshot();
  auto& holder = start("f");
  wait_until_stable();
  holder.releases_refused_lease = false;
  isolate(holder);
  first.reaches_etcd = false;
  restore_snapshot(snapshot);
  other.release_lease();
  run_for(timers.get_tick_interval());
  first.reaches_etcd = true;
  REQUIRE(run_until(failover_timeout,
                    [&] { return has_lease_ended(holder.held_lease); }));
  CHECK(now >= holder.lease_expiry);
}

TEST_CASE_METHOD(etcd_cluster, "malformed keys fail no node") {
  bootstrap();
  commit_write({{"key", "value"}});
  auto held_leases = get_held_leases();
  std::string key = GENERATE("live/nodes/x", "live/nodes/a", "live/leader",
                             "live/grants/x", "store/version", "live/leases");
  etcd::lease_table huge_timestamp{.timestamp = UINT64_MAX};
  etcd::lease_table wrong_name{
    .records = {
      {"x", {{coordination::lease_id{1}, get_follower().self, lease}}}}};
  for (const auto& value :
       {std::string{"garbage"}, util::encode(huge_timestamp),
        util::encode(wrong_name)}) {
    CAPTURE(key, value);
    put_key(key, value);
    run_for(lease);
    wait_until_stable();
    for (auto* node : get_running_nodes())
      CHECK(!node->error);
    if (key != "live/leases")
      CHECK(get_held_leases() == held_leases);
  }
  CHECK(fail_over_and_get_store() == acknowledged);
}

TEST_CASE_METHOD(etcd_cluster,
                 "a new node overwrites no lease table that it cannot read") {
  put_key("live/leases", "a later version");
  auto& node = start("a");
  run_for(failover_timeout);
  CHECK_THAT(node.coordinator->get_view().no_leader_reason,
             contains("live/leases' is malformed"));
  CHECK(list_keys("live/").kvs.size() == 1);
}

TEST_CASE_METHOD(etcd_cluster,
                 "a node that has joined survives a name conflict") {
  bootstrap();
  auto& node = get_follower();
  isolate(node);
  run_for(failover_timeout);
  auto& duplicate = start(node.self.name);
  run_for(lease);
  node.reaches_etcd = true;
  run_for(failover_timeout);
  CHECK(!node.error);
  CHECK_THAT(node.coordinator->get_view().no_leader_reason,
             contains("another running node is named"));

  kill(duplicate);
  heal();
  for (auto* other : get_running_nodes())
    if (other != &node)
      other->coordinator->on_peer_connected(node.self, now);
  CHECK(wait_until_stable().tracked_leases.contains(node.held_lease));
}

TEST_CASE_METHOD(etcd_cluster,
                 "peers of one etcd stay one cluster through a wipe") {
  auto& first = bootstrap();
  auto& second = get_follower();
  CHECK(classify(first, second) == affiliation::same_cluster);
  second.reaches_etcd = GENERATE(false, true);
  delete_keys("");
  CHECK(classify_for(failover_timeout, first, second)
        == std::set{affiliation::same_cluster});

  auto& new_node = start("f");
  CHECK(classify(first, new_node) == affiliation::unknown);
  run_for(10ms);
  classify(first, new_node);
  run_for(10ms);
  CHECK(classify(first, new_node) == affiliation::same_cluster);
}

TEST_CASE_METHOD(etcd_cluster,
                 "peers of another etcd or prefix are another cluster") {
  auto& node = bootstrap();
  etcd_cluster other_etcd;
  other_etcd.bootstrap();
  auto& peer = other_etcd.start("f");
  other_etcd.wait_until_stable();
  CHECK(classify_for(failover_timeout, node, peer)
        == std::set{affiliation::unknown, affiliation::other_cluster});
  CHECK(classify(node, peer) == affiliation::other_cluster);

  root = "/other/shop/";
  CHECK(classify(node, start("g")) == affiliation::other_cluster);
  raft_test_cluster voters;
  auto& voter = voters.bootstrap();
  CHECK(classify(node, voter) == affiliation::other_cluster);
  for (const auto* identity :
       {"", "etcd\n", "etcd\n2/swactor/shop/live/", "\xff"})
    CHECK(node.coordinator->classify_peer(node.self, identity, true, now)
          == affiliation::other_cluster);
}

TEST_CASE_METHOD(etcd_cluster, "slow work on a large store ends no lease") {
  auto& first = bootstrap();
  auto held_leases = get_held_leases();
  background_delay = 2 * lease;
  std::vector<store_change> changes;
  changes.reserve(10'000);
  for (int index = 0; index < 10'000; ++index)
    changes.push_back({std::format("child/{}", index), std::string(50, 'x')});
  // Large writes and compactions must wait for the background task.
  for (const auto& batch :
       {changes, changes, changes, std::vector<store_change>{{"small", "1"}}}) {
    auto chunk_count = list_keys("store/").kvs.size();
    first.write(batch);
    run_for(lease);
    bool is_inline = first.writes.empty();
    REQUIRE(run_until(failover_timeout, [&] { return first.writes.empty(); }));
    if (batch.size() > 1 || list_keys("store/").kvs.size() < chunk_count)
      CHECK(!is_inline);
  }
  CHECK(epochs.size() == 1);
  CHECK(get_held_leases() == held_leases);

  held_leases = get_held_leases(&first);
  kill(first);
  run_for(2 * lease);
  CHECK(get_leader() == nullptr);
  CHECK(bool{wait_until_stable().election->store == acknowledged});
  CHECK(get_held_leases() == held_leases);
  CHECK(epochs.size() == 2);
}
