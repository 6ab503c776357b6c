#include "unit/raft/raft_cluster.hpp"
#include "util/codec.hpp"
#include "util/ids.hpp"

using namespace swactor;
using namespace swactor::test;
using Catch::Contains;

namespace {

/// Records the lease requests that `node` sends, and the time of the last.
struct lease_request_recorder {
  lease_request_recorder(raft_cluster& cluster, raft_test_node& node) {
    cluster.message_filter = [this, &cluster, &node](auto& from, auto&,
                                                     auto& bytes) {
      if (&from == &node && decode_body<lease_request>(bytes)) {
        requests.push_back(bytes);
        last_send_time = cluster.now;
      }
      return true;
    };
  }

  std::vector<std::string> requests;
  time_point last_send_time;
};

/// Returns whether a running node is within the fencing margin of its lease.
bool is_any_node_fencing(raft_cluster& cluster,
                         const raft_test_node* except = nullptr) {
  return std::ranges::any_of(cluster.nodes, [&](auto& node) {
    return node.instance && &node != except
           && node.lease_expiry - cluster.settings.timers.get_fencing_margin()
                <= cluster.now;
  });
}

} // namespace

TEST_CASE("a holder measures its lease from the send time of the request") {
  raft_cluster cluster{3, 1};
  cluster.start_all();
  auto& holder = cluster["d"];
  lease_request_recorder recorder{cluster, holder};
  auto before = holder.lease_expiry;
  REQUIRE(cluster.run_until(1s, [&] { return holder.lease_expiry > before; }));
  CHECK(cluster.now > recorder.last_send_time);
  CHECK(holder.lease_expiry == recorder.last_send_time + 3s);
}

TEST_CASE("a leader without a majority renews nothing") {
  raft_cluster cluster{3, 1};
  auto& leader = cluster.start_all();
  cluster.partition(leader, cluster["b"]);
  cluster.partition(leader, cluster["c"]);
  cluster.partition(cluster["b"], cluster["c"]);
  auto limit = cluster.now + 3s;
  cluster.run_for(1s);
  CHECK(cluster["d"].lease_expiry <= limit);
  CHECK(leader.lease_expiry <= limit);
}

TEST_CASE("renewals neither write nor wait for the disk") {
  raft_cluster cluster{3, 47};
  auto& leader = cluster.start_all();
  cluster.run_for(100ms);
  auto stored = leader.disk;
  CHECK_FALSE(cluster.run_until(4s, [&] { return leader.disk != stored; }));
  for (auto& node : cluster.nodes)
    node.disk_delay = 1h;
  leader.write({{"stuck", "x"}});
  CHECK_FALSE(
    cluster.run_until(4s, [&] { return is_any_node_fencing(cluster); }));
  CHECK(cluster["d"].disk.empty());
}

TEST_CASE("a lease ends by expiry and not by a disconnection") {
  raft_cluster cluster{3, 1};
  auto& leader = cluster.start_all();
  auto& holder = cluster["d"];
  lease_request_recorder recorder{cluster, holder};
  REQUIRE(cluster.run_until(1s, [&] { return !recorder.requests.empty(); }));
  cluster.run_for(5ms);
  SECTION("when the holder is killed") {
    cluster.kill(holder);
  }
  SECTION("when only duplicates of its last renewal still arrive") {
    cluster.isolate(holder);
    cluster.run_for(2s);
    leader->on_message("d", recorder.requests.back(), cluster.now);
  }
  REQUIRE(cluster.run_until(
    4s, [&] { return cluster.ended_leases.contains(holder.held_lease); }));
  CHECK(cluster.now - recorder.last_send_time >= 3060ms);
  CHECK(cluster.now - recorder.last_send_time < 3170ms);
}

TEST_CASE("the holder sets the length of its lease") {
  raft_cluster cluster{1, 1};
  cluster.start(cluster["a"]);
  cluster.wait_until_stable();
  cluster.settings.timers.lease = 1s;
  cluster.start(cluster["b"]);
  cluster.wait_until_stable();
  CHECK(cluster.started_leases.at(0).length == 1s);
  cluster.kill(cluster["b"]);
  CHECK(
    cluster.run_until(1200ms, [&] { return !cluster.ended_leases.empty(); }));
}

TEST_CASE("an expired lease is not renewed and the next one needs a release") {
  raft_cluster cluster{3, 1};
  cluster.start_all();
  auto& holder = cluster["d"];
  auto old = holder.held_lease;
  cluster.isolate(holder);
  REQUIRE(cluster.run_until(4s, [&] { return !holder.has_lease(); }));
  cluster.blocked_links.clear();
  CHECK_FALSE(cluster.run_until(5s, [&] { return holder.has_lease(); }));
  CHECK(holder.refused_leases.empty());
  CHECK(cluster.ended_leases.contains(old));
  holder.release_lease();
  REQUIRE(cluster.run_until(20ms, [&] { return holder.has_lease(); }));
  CHECK(holder.held_lease > old);
}

TEST_CASE("a released lease ends at once and late requests start no other") {
  raft_cluster cluster{3, 1};
  auto& holder = cluster["d"];
  lease_request_recorder recorder{cluster, holder};
  auto& leader = cluster.start_all();
  auto old = holder.held_lease;
  holder->leave(cluster.now);
  CHECK_FALSE(cluster.run_until(4s, [&] { return holder->has_left(); }));
  CHECK(holder.has_lease());
  holder.release_lease();
  REQUIRE(cluster.run_until(20ms, [&] { return holder->has_left(); }));
  CHECK(cluster.ended_leases.contains(old));
  for (const auto& bytes : recorder.requests)
    leader->on_message("d", bytes, cluster.now);
  cluster.run_for(1s);
  CHECK(cluster.started_leases.empty());
}

TEST_CASE("a restarted node waits for its old lease to expire") {
  raft_cluster cluster{3, 1};
  auto& holder = cluster["d"];
  lease_request_recorder recorder{cluster, holder};
  auto& leader = cluster.start_all();
  auto old = holder.held_lease;
  auto old_end = holder.lease_expiry;
  auto stale = recorder.requests;
  cluster.kill(holder);
  cluster.start(holder);
  cluster.wait_until_stable();
  CHECK(cluster.ended_leases.at(old) > old_end);
  CHECK(cluster.now < old_end + 200ms);
  for (const auto& bytes : stale)
    leader->on_message("d", bytes, cluster.now);
  CHECK_FALSE(
    cluster.run_until(4s, [&] { return is_any_node_fencing(cluster); }));
  CHECK(cluster.started_leases.size() == 1);
}

TEST_CASE("a node is refused while another keeps renewing under its name") {
  raft_cluster cluster{1, 1};
  auto& leader = cluster.start_all();
  auto& holder = cluster["b"];
  envelope conflicting_request{
    util::incarnation{7},
    util::decode<cluster_identity>(leader->get_cluster_identity()).id,
    disk_id{7},
    {},
    lease_request{number(leader.leadership->epoch), 1, {}, 3s, 1s}};
  auto is_refused = false;
  cluster.message_filter = [&](auto&, auto&, auto& bytes) {
    auto reply = decode_body<lease_reply>(bytes);
    is_refused |= reply && reply->status == lease_status::name_taken;
    return true;
  };
  for (int second = 0; second < 5; ++second) {
    CHECK_FALSE(is_refused);
    leader->on_peer_connected(
      {"b", holder.listen_address, conflicting_request.sender}, cluster.now);
    leader->on_message("b", util::encode(conflicting_request), cluster.now);
    cluster.connect(leader, holder);
    cluster.run_for(1s);
  }
  CHECK(is_refused);
  CHECK(holder.has_lease());
}

TEST_CASE("a name conflict stops a node only before it has joined") {
  raft_cluster cluster{1, 1};
  auto has_joined = GENERATE(false, true);
  auto& node = cluster["b"];
  cluster.start(cluster["a"]);
  if (has_joined)
    cluster.start(node);
  cluster.wait_until_stable();
  cluster.message_filter = [&](auto& from, auto& to, auto& bytes) {
    auto rewritten = util::decode<envelope>(bytes);
    auto* reply = std::get_if<lease_reply>(&rewritten.body);
    if (reply == nullptr)
      return true;
    reply->status = lease_status::name_taken;
    cluster.schedule_on_node(to, {}, [&, rewritten] {
      to->on_message(from.name, util::encode(rewritten), cluster.now);
    });
    return false;
  };
  if (has_joined)
    node.release_lease();
  else
    cluster.start(node);
  cluster.run_for(1s);
  CHECK(bool{node.failure} == !has_joined);
  CHECK(node.has_logged("another running node is named 'b'") == has_joined);
}

TEST_CASE("no other node loses a lease when the leader is lost") {
  auto is_partition = GENERATE(false, true);
  for (uint64_t seed = 1; seed <= 40; ++seed) {
    INFO("seed " << seed);
    raft_cluster cluster{seed % 2 == 0 ? 3U : 5U, 2, seed};
    auto& old = cluster.start_all();
    cluster.run_for(cluster.draw_duration(1s));
    if (is_partition)
      cluster.isolate(old);
    else
      cluster.kill(old);
    REQUIRE_FALSE(cluster.run_until(
      4900ms, [&] { return is_any_node_fencing(cluster, &old); }));
    // The successor counts the old leader's lease from its own takeover.
    REQUIRE(cluster.ended_leases.size() == 1);
    CHECK(cluster.ended_leases.at(old.held_lease)
            - cluster.find_leader()->election_time
          >= 3060ms);
  }
}

TEST_CASE(
  "a node partitioned from the leader is the only one to lose its lease") {
  raft_cluster cluster{3, 1};
  auto& leader = cluster.start_all();
  auto& partitioned = cluster.get_follower();
  cluster.partition(leader, partitioned);
  partitioned->on_peer_disconnected(leader.name, cluster.now);
  CHECK_FALSE(cluster.run_until(
    10s, [&] { return is_any_node_fencing(cluster, &partitioned); }));
  CHECK(cluster.leaders_by_epoch.size() == 1);
}

TEST_CASE("a leader that leaves transfers the leadership at once") {
  raft_cluster cluster{3, 0};
  auto& old = cluster.start_all();
  old->leave(cluster.now);
  old.release_lease();
  REQUIRE(cluster.run_until(30ms, [&] { return old->has_left(); }));
  cluster.kill(old);
  REQUIRE(cluster.run_until(20ms, [&] { return cluster.find_leader(); }));
  CHECK(cluster.find_leader()->leadership->leases.size() == 2);
}

TEST_CASE("without a majority a non-voter reports the reason and can leave") {
  raft_cluster cluster{3, 1};
  cluster.start_all();
  auto& node = cluster["d"];
  cluster.isolate(cluster["a"]);
  cluster.isolate(cluster["b"]);
  REQUIRE(cluster.run_until(860ms, [&] { return node.leader.empty(); }));
  CHECK_THAT(node->get_view().no_leader_reason,
             Contains("no majority") && Contains("a (127.0.0.1:4201)")
               && Contains("b (") && !Contains("c ("));
  node->leave(cluster.now);
  node.release_lease();
  CHECK(cluster.run_until(500ms, [&] { return node->has_left(); }));
}

TEST_CASE("a suspended leader transfers the leadership and keeps voting") {
  raft_cluster cluster{3, 0};
  auto& suspended = cluster.start_all();
  suspended->set_suspended(true, cluster.now);
  REQUIRE(cluster.run_until(
    30ms, [&] { return !suspended.leadership && cluster.find_leader(); }));
  cluster.kill(*cluster.find_leader());
  REQUIRE(cluster.run_until(2s, [&] { return cluster.find_leader(); }));
  CHECK(cluster.find_leader() != &suspended);
  cluster.commit_write({{"k", "v"}});
}

TEST_CASE("a suspended node neither renews nor acquires a lease") {
  raft_cluster cluster{3, 1};
  cluster.start_all();
  auto& holder = cluster["d"];
  auto first = holder.held_lease;
  auto first_end = holder.lease_expiry;
  holder->set_suspended(true, cluster.now);
  cluster.run_for(1s);
  CHECK(holder.lease_expiry == first_end);
  SECTION("but renews again once it resumes") {
    holder->set_suspended(false, cluster.now);
    REQUIRE(
      cluster.run_until(20ms, [&] { return holder.lease_expiry > first_end; }));
    CHECK(holder.held_lease == first);
  }
  SECTION("but completes the release of a lease") {
    holder.release_lease();
    CHECK(cluster.run_until(
      20ms, [&] { return cluster.ended_leases.contains(first); }));
    cluster.run_for(5s);
    CHECK(cluster.started_leases.empty());
    holder->set_suspended(false, cluster.now);
    CHECK(cluster.run_until(20ms, [&] { return holder.has_lease(); }));
  }
}
