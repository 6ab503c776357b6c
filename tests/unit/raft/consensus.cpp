#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "unit/raft/raft_cluster.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/ids.hpp"
#include "util/strings.hpp"

#include <format>

using namespace swactor;
using namespace swactor::test;
using Catch::Contains;

namespace {

constexpr auto add_voter = &raft_coordinator::add_voter;
constexpr auto remove_voter = &raft_coordinator::remove_voter;

std::vector<store_change> make_changes(std::string_view prefix, size_t count) {
  std::vector<store_change> changes;
  changes.reserve(count);
  for (size_t i = 0; i < count; ++i)
    changes.push_back({std::format("{}{}", prefix, i), std::string(20, 'x')});
  return changes;
}

std::string get_voter_names(raft_test_node& node) {
  std::set<std::string> sorted;
  for (const auto& entry : node->get_view().voters)
    sorted.insert(entry.reachable ? entry.name : entry.name + '?');
  return util::join(sorted, " ");
}

void inject_random_fault(raft_cluster& cluster) {
  auto pick_node = [&]() -> auto& {
    return cluster.nodes[cluster.draw_below(cluster.nodes.size())];
  };
  auto* leader = cluster.find_leader();
  auto& node =
    leader != nullptr && cluster.draw_below(3) == 0 ? *leader : pick_node();
  switch (cluster.draw_below(10)) {
    case 0:
      cluster.kill(node);
      break;
    case 1:
      cluster.isolate(node);
      break;
    case 2:
      cluster.blocked_links.insert({pick_node().name, node.name});
      break;
    case 3:
      node.disk_delay = cluster.draw_duration(400ms);
      node.background_delay = cluster.draw_duration(800ms);
      break;
    case 4:
    case 5:
      cluster.blocked_links.clear();
      break;
    case 6:
      if (leader != nullptr)
        (leader->instance.get()
           ->*(cluster.draw_below(2) == 0 ? add_voter : remove_voter))(
          node.name, [](const util::error&) {}, cluster.now);
      break;
    default:
      for (auto& entry : cluster.nodes)
        if (!entry.instance && cluster.draw_below(2) == 0)
          cluster.start(entry);
  }
}

/// For `time`, every leader writes, and every node releases a lease it has
/// lost.
void run_workload(raft_cluster& cluster, duration time) {
  for (auto end = cluster.now + time; cluster.now < end;
       cluster.run_for(cluster.draw_duration(200ms))) {
    for (auto& node : cluster.nodes) {
      if (node.leadership)
        node.write(
          make_changes(std::format("{}/", cluster.draw_below(UINT64_MAX)),
                       cluster.draw_below(3)));
      if (node.instance && node.held_lease != lease_id{}
          && (!node.has_lease() || cluster.draw_below(200) == 0))
        node.release_lease();
    }
  }
}

void run_random_faults(uint64_t seed) {
  INFO("seed " << seed);
  raft_cluster cluster{seed % 2 == 0 ? 3U : 5U, 2, seed};
  cluster.settings.compaction_bytes = 500;
  cluster.settings.message_bytes = seed % 3 == 0 ? 60 : 2000;
  cluster.loss_percent = cluster.draw_below(20);
  cluster.duplicate_percent = cluster.draw_below(10);
  cluster.jitter = cluster.draw_duration(150ms);
  for (auto& node : cluster.nodes)
    cluster.start(node);
  for (int round = 0; round < 40; ++round) {
    inject_random_fault(cluster);
    run_workload(cluster, cluster.draw_duration(1500ms));
  }
  cluster.blocked_links.clear();
  cluster.loss_percent = 0;
  cluster.jitter = 1ms;
  for (auto& node : cluster.nodes) {
    node.disk_delay = node.background_delay = 2ms;
    if (!node.instance)
      cluster.start(node);
  }
  run_workload(cluster, 8s);
  cluster.wait_until_stable();
  cluster.commit_write({{"last", "word"}});
  for (auto& node : cluster.nodes)
    REQUIRE(node.failure.message.empty());
}

} // namespace

TEST_CASE("a write commits without waiting for a tick") {
  raft_cluster cluster{3, 0};
  cluster.start_all();
  auto start = cluster.now;
  cluster.commit_write({{"k", "v"}});
  CHECK(cluster.now - start < 10ms);
}

TEST_CASE("committed writes survive a restart of every node") {
  raft_cluster cluster{3, 0};
  auto before = cluster.start_all().leadership->epoch;
  cluster.commit_write({{"kept", "1"}, {"gone", "2"}});
  cluster.commit_write({{"gone", std::nullopt}});
  for (auto& node : cluster.nodes)
    cluster.kill(node);
  auto& leader = cluster.start_all();
  CHECK(leader.leadership->store
        == std::map<std::string, std::string>{{"kept", "1"}});
  CHECK(leader.leadership->epoch > before);
}

TEST_CASE("a voter that missed a committed write is not elected") {
  raft_cluster cluster{3, 0};
  cluster.start_all();
  cluster.kill(cluster["c"]);
  cluster.commit_write({{"k", "v"}});
  cluster.kill(cluster["a"]);
  cluster.kill(cluster["b"]);
  // Starting c earlier makes it the first to request votes.
  cluster.start(cluster["c"]);
  cluster.run_for(1s);
  cluster.start(cluster["b"]);
  CHECK(cluster.wait_until_stable().name == "b");
}

TEST_CASE("a write waits for a majority of disks") {
  raft_cluster cluster{3, 0};
  auto& leader = cluster.start_all();
  for (auto& node : cluster.nodes)
    node.disk_delay = &node == &leader ? 2ms : 400ms;
  auto start = cluster.now;
  cluster.commit_write({{"k", "v"}});
  CHECK(cluster.now - start >= 400ms);
}

TEST_CASE("an isolated leader commits nothing and names the missing voters") {
  raft_cluster cluster{3, 0};
  auto& old_leader = cluster.start_all();
  auto& other = cluster.get_follower();
  cluster.isolate(old_leader);
  old_leader.write({});
  old_leader.write({{"uncommitted", "x"}});
  REQUIRE(cluster.run_until(900ms, [&] { return !old_leader.leadership; }));
  CHECK(old_leader.commit_count == 0);
  CHECK_THAT(old_leader->get_view().no_leader_reason,
             Contains("no majority") && Contains(other.name + " (127"));
  REQUIRE(cluster.run_until(1s, [&] { return cluster.find_leader(); }));
  cluster.blocked_links.clear();
  cluster.commit_write({{"k", "v"}});
  cluster.run_for(500ms);
  cluster.kill(*cluster.find_leader());
  CHECK_FALSE(
    cluster.wait_until_stable().leadership->store.contains("uncommitted"));
}

TEST_CASE("a write under another epoch is ignored") {
  raft_cluster cluster{1, 0};
  auto& leader = cluster.start_all();
  leader->write(util::get_successor(leader.leadership->epoch), {{"k", "v"}},
                cluster.now);
  cluster.run_for(1s);
  CHECK(leader.commit_count == 0);
}

TEST_CASE("a voter that was isolated does not depose the leader") {
  raft_cluster cluster{3, 0};
  cluster.start_all();
  cluster.isolate(cluster.get_follower());
  cluster.run_for(10s);
  cluster.blocked_links.clear();
  cluster.run_for(3s);
  CHECK(cluster.leaders_by_epoch.size() == 1);
}

TEST_CASE(
  "a leader that restarts at once is no longer reported as the leader") {
  raft_cluster cluster{3, 0};
  auto& old_leader = cluster.start_all();
  cluster.kill(old_leader);
  cluster.start(old_leader);
  CHECK(cluster["b"].leader.empty());
}

TEST_CASE("voters with slow disks still elect a leader") {
  raft_cluster cluster{3, 0};
  auto& old_leader = cluster.start_all();
  for (auto& node : cluster.nodes)
    node.disk_delay = 1s;
  cluster.kill(old_leader);
  CHECK(cluster.run_until(15s, [&] { return cluster.find_leader(); }));
}

TEST_CASE("rewriting one key keeps the log small") {
  raft_cluster cluster{3, 0};
  cluster.settings.compaction_bytes = 2000;
  cluster.start_all();
  for (int i = 0; i < 1000; ++i)
    cluster.commit_write({{"k", std::to_string(i)}});
  for (auto& node : cluster.nodes)
    CHECK(util::join(node.disk, "").size() < 5000);
}

TEST_CASE("a store of 100000 keys reaches a new voter in bounded messages") {
  raft_cluster cluster{1, 1};
  size_t max_message_size = 0;
  cluster.message_filter = [&](auto&, auto&, auto& bytes) {
    max_message_size = std::max(max_message_size, bytes.size());
    return true;
  };
  cluster.start_all();
  cluster.set_all_as_bootstrap_voters();
  cluster.commit_write(make_changes("first/", 80'000));
  REQUIRE_FALSE(cluster.change_voters(add_voter, "b"));
  cluster.commit_write(make_changes("second/", 20'000));
  REQUIRE_FALSE(cluster.change_voters(remove_voter, "a"));
  REQUIRE(cluster.run_until(
    100ms, [&] { return cluster["b"].leadership.has_value(); }));
  CHECK(cluster["b"].leadership->store.size() == 100'000);
  CHECK(max_message_size < cluster.settings.message_bytes + 200);
}

TEST_CASE("a partially replicated large write has no effect") {
  raft_cluster cluster{3, 0};
  cluster.settings.message_bytes = 100;
  auto& old_leader = cluster.start_all();
  old_leader.write(make_changes("k", 100));
  cluster.run_for(10ms);
  cluster.kill(old_leader);
  cluster.wait_until_stable();
  cluster.commit_write({{"later", "v"}});
  cluster.kill(*cluster.find_leader());
  cluster.start(old_leader);
  CHECK(cluster.wait_until_stable().leadership->store.size() == 1);
}

TEST_CASE("a voter with a wiped disk does not count until it is replaced") {
  raft_cluster cluster{3, 0};
  cluster.start_all();
  cluster.commit_write({{"k", "v"}});
  REQUIRE(cluster.find_leader() == &cluster["a"]);
  cluster.wipe(cluster["b"]);
  cluster.start(cluster["b"]);
  cluster.wait_until_stable();
  CHECK(cluster["b"].disk.empty());
  CHECK(cluster["b"].has_logged("swactorctl voters replace b"));
  CHECK(get_voter_names(cluster["c"]) == "a b? c");
  SECTION("one more failure loses the majority") {
    cluster.kill(cluster["a"]);
    CHECK_FALSE(cluster.run_until(10s, [&] { return cluster.find_leader(); }));
    CHECK_THAT(cluster["c"]->get_view().no_leader_reason,
               Contains("b (its disk was wiped)"));
  }
  SECTION("the voter counts after the replacement") {
    REQUIRE_FALSE(cluster.change_voters(add_voter, "b"));
    CHECK(get_voter_names(cluster["a"]) == "a b c");
    cluster.kill(cluster["a"]);
    CHECK(cluster.wait_until_stable().leadership->store.at("k") == "v");
  }
}

TEST_CASE("a node that cannot catch up never gets a vote") {
  raft_cluster cluster{1, 1};
  cluster.start_all();
  cluster.set_all_as_bootstrap_voters();
  cluster["b"].disk_delay = 1h;
  CHECK(cluster.change_voters(add_voter, "b").code == errc::timeout);
  CHECK(get_voter_names(cluster["a"]) == "a");
  cluster.commit_write({{"k", "v"}});
}

TEST_CASE("invalid voter changes are rejected with the reason") {
  raft_cluster cluster{3, 1};
  cluster.start_all();
  CHECK(cluster.change_voters(add_voter, "z").code == errc::unreachable);
  CHECK_THAT(cluster.change_voters(remove_voter, "d").message,
             Contains("not a voter"));
  cluster.kill(cluster["c"]);
  CHECK_THAT(cluster.change_voters(remove_voter, "b").message,
             Contains("no majority"));
  util::error first{errc::timeout};
  cluster["a"]->remove_voter(
    "c", [&](util::error outcome) { first = std::move(outcome); }, cluster.now);
  CHECK_THAT(cluster.change_voters(add_voter, "d").message,
             Contains("being changed"));
  REQUIRE(cluster.run_until(1s, [&] { return !first; }));
  REQUIRE_FALSE(cluster.change_voters(remove_voter, "b"));
  CHECK_THAT(cluster.change_voters(remove_voter, "a").message,
             Contains("only voter"));
}

TEST_CASE("malformed bytes are ignored") {
  raft_cluster cluster{3, 0};
  cluster.message_filter = [&](auto& from, auto& to, auto& bytes) {
    cluster.schedule_on_node(
      to, {}, [&, part = bytes.substr(0, cluster.draw_below(bytes.size()))] {
        to->on_message(from.name, part, cluster.now);
      });
    return true;
  };
  cluster.start_all();
  cluster.commit_write({{"k", "v"}});
}

TEST_CASE("random faults violate no invariant and the cluster recovers") {
  for (uint64_t seed = 1; seed <= 40; ++seed)
    run_random_faults(seed);
}

TEST_CASE("a follower whose log was truncated catches up") {
  raft_cluster cluster{3, 0};
  cluster.settings.compaction_bytes = GENERATE(size_t{100}, size_t{1} << 20);
  REQUIRE(&cluster.start_all() == &cluster["a"]);
  auto backup = cluster["b"].disk;
  for (int i = 0; i < 20; ++i)
    cluster.commit_write({{std::to_string(i), "v"}});
  cluster.run_for(10ms);
  cluster.kill(cluster["b"]);
  cluster["b"].disk = backup;
  cluster.start(cluster["b"]);
  cluster.kill(cluster["c"]);
  cluster.commit_write({{"last", "v"}});
  cluster.kill(cluster["a"]);
  cluster.start(cluster["c"]);
  CHECK(cluster.wait_until_stable().leadership->store.size() == 21);
}

TEST_CASE("voters that all return at new addresses keep their data") {
  raft_cluster cluster{3, 0};
  cluster.start_all();
  cluster.commit_write({{"k", "v"}});
  cluster.settings.bootstrap_voters.clear();
  for (auto& node : cluster.nodes) {
    cluster.kill(node);
    node.listen_address.port += 100;
    cluster.settings.bootstrap_voters.push_back(node.listen_address);
  }
  CHECK(cluster.start_all().leadership->store.at("k") == "v");
  cluster.run_for(500ms);
  for (const auto& voter : cluster["c"]->get_view().voters)
    CHECK(voter.address == cluster[voter.name].listen_address);
}

TEST_CASE("a malformed entry or snapshot from the leader stops no follower") {
  raft_cluster cluster{3, 0};
  auto& leader = cluster.start_all();
  std::optional<envelope> heartbeat;
  cluster.message_filter = [&](auto&, auto& to, auto& bytes) {
    if (auto body = decode_body<raft_message>(bytes);
        to.name == "b" && body && std::holds_alternative<append_request>(*body))
      heartbeat = util::decode<envelope>(bytes);
    return true;
  };
  cluster.run_for(500ms);
  REQUIRE(heartbeat);
  auto forged = *heartbeat;
  auto& body = std::get<raft_message>(forged.body);
  auto request = std::get<append_request>(body);
  SECTION("an entry") {
    request.entries.push_back({request.term, GENERATE("\0\3\1"s, "\x7f"s), {}});
    ++request.commit_index;
    body = request;
  }
  SECTION("a snapshot") {
    body = snapshot_request{request.term,
                            request.sequence,
                            {1000, request.term, {}, "junk"},
                            0,
                            true};
  }
  cluster["b"]->on_message(leader.name, util::encode(forged), cluster.now);
  cluster.kill(cluster["c"]);
  cluster.commit_write({{"k", "v"}});
  CHECK_FALSE(cluster["b"].failure);
  cluster.kill(cluster["b"]);
  CHECK_NOTHROW(cluster.start(cluster["b"]));
}

TEST_CASE("a lease does not wait for a large write") {
  raft_cluster cluster{3, 1};
  cluster.settings.message_bytes = 1000;
  for (const auto* name : {"a", "b", "c"})
    cluster.start(cluster[name]);
  auto& leader = cluster.wait_until_stable();
  leader.write(make_changes("k", 10'000));
  cluster.start(cluster["d"]);
  REQUIRE(cluster.run_until(1s, [&] { return cluster["d"].has_lease(); }));
  CHECK(util::join(leader.disk, "").size()
        < 20 * cluster.settings.message_bytes);
  CHECK(cluster.run_until(5s, [&] { return leader.commit_count == 1; }));
}

TEST_CASE("writes and elections continue during compactions") {
  raft_cluster cluster{3, 0};
  cluster.settings.compaction_bytes = 500;
  auto& first = cluster.start_all();
  for (auto& node : cluster.nodes)
    node.background_delay = 20s;
  for (int i = 0; i < 100; ++i)
    cluster.commit_write({{"k", std::to_string(i)}});
  cluster.kill(first);
  auto& second = cluster.wait_until_stable();
  CHECK(second.leadership->store.at("k") == "99");
  auto size_before = util::join(second.disk, "").size();
  cluster.run_for(20s);
  CHECK(util::join(second.disk, "").size() < size_before);
}
