// Peer discovery, rejection of peers and voter changes, with node processes.

#include "support/processes.hpp"
#include "support/tcp_relay.hpp"

#include <format>

using namespace swactor;
using namespace swactor::test;

namespace {

lines get_voter_names(const json& status) {
  lines result;
  for (const auto& voter : status["voters"])
    result.push_back(voter["name"]);
  std::ranges::sort(result);
  return result;
}

/// A node-scoped tree: each node runs its own copy.
const std::string node_scoped_tree =
  make_tree_table("own", "scope = 'node'") + make_journal_table("log");

} // namespace

TEST_CASE_METHOD(
  process_cluster,
  "nodes join in any order and link without the node that introduced them") {
  trees += node_scoped_tree;
  REQUIRE(launch("c").await_log("cannot connect to"));
  REQUIRE(launch("b").await_log("cannot connect to"));
  CHECK_THAT(run_command("b", "status")["problem"],
             contains("waiting for the voters at"));
  start({"a", "d"});
  for (const auto* id : {"b", "c", "d"}) {
    await_query(id, "call log@b hello");
    await_query(id, "call log@c hello");
    await_query(id, "call log@d hello");
  }
  kill_node("a");
  await_links("b", 3);
  CHECK(run_command("b", "call log@c hello")["reply"] == "hello");
  kill_node("c");
  await_links("b", 2);
  CHECK_THAT(run_refused_command("b", "call log@c hello"),
             contains("its node is unreachable"));
}

TEST_CASE_METHOD(process_cluster,
                 "bootstrap waits for every voter and names the missing ones") {
  voters = {"a", "b", "c"};
  launch("a");
  launch("b");
  CHECK_THAT(await_links("a", 2)["problem"],
             contains(to_string(get_address("c")) + " (not connected)"));
  start({"c"});
  CHECK(get_voter_names(run_command("c", "voters")) == voters);
}

TEST_CASE_METHOD(
  process_cluster,
  "a node of another cluster or with a name in use is rejected") {
  start({"a", "b"});
  auto expect_rejection = [this](const std::string& id,
                                 const std::string& expected_error,
                                 const std::string& keys = {}) {
    auto& rejected_node = launch(id, "data_dir = 'other'\n" + keys);
    CHECK(rejected_node.await_exit() == 1);
    CHECK_THAT(rejected_node.get_stderr(), contains(expected_error));
  };
  expect_rejection("b.2", "the node name 'b' is already in use at "
                            + to_string(get_address("b")));
  expect_rejection(
    "b.3", "the node name 'b' is already in use",
    std::format("advertise = '{}'", to_string(get_address("b"))));
  expect_rejection("a.2", "the node name 'a' is already in use");
  cluster_name = "other";
  expect_rejection("c",
                   "the cluster name 'other' of node 'c' differs from 'test'");
  CHECK(await_node("b", "b", "up")["nodes"].size() == 2);
}

TEST_CASE_METHOD(
  process_cluster,
  "a node that rejoins under its name waits for its old lease to expire") {
  trees += make_journal_table("db", gpu_requirement);
  start({"a"});
  start({"b"}, gpu_label);
  auto first = await_owner("a", "db");
  kill_node("b");
  std::string process_id = GENERATE("b", "b.2");
  start({process_id}, gpu_label);
  CHECK(await_owner("a", "db", first)["node"] == "b");
  CHECK(has_no_overlap());
}

TEST_CASE_METHOD(
  process_cluster,
  "a peer that accepts and never responds delays neither start nor stop") {
  tcp_relay silent_peer{get_address("silent"), get_address("unused")};
  voters = {"silent"};
  trees = node_scoped_tree;
  auto& b = launch("b");
  CHECK(await_owner("b", "log@b")["node"] == "b");
  CHECK(b.await_log("or built on another version of CAF"));
  CHECK(silent_peer.await_connections(2));
  CHECK(b.stop_with_signal(SIGTERM) == 0);
  CHECK(get_history() == lines{"start log@b b", "stop log@b b"});
  CHECK_THAT(run_command("silent", "status --timeout 200ms", 3)["reason"],
             contains("no handshake"));
}

TEST_CASE_METHOD(process_cluster,
                 "a link that breaks in a relay is reestablished") {
  trees += make_journal_table("db", gpu_requirement);
  start({"a"});
  std::optional<tcp_relay> relay{std::in_place, get_address("relay"),
                                 get_address("a")};
  relay->open();
  voters = {"relay"};
  start({"b"}, gpu_label);
  await_owner("a", "db");
  SECTION("when the relay dies") {
    relay.reset();
  }
  SECTION("when only one end sees it close") {
    relay->close_client_connections();
  }
  REQUIRE(get_process("b").await_log("lost the link to node 'a'"));
  await_node("b", "b", "up");
  CHECK(await_query("a", "call db hello")["reply"] == "hello");
  CHECK(has_no_overlap());
}

TEST_CASE_METHOD(
  process_cluster,
  "two nodes that dial each other at once get a link that works") {
  trees = node_scoped_tree;
  auto round = GENERATE(1, 2, 3);
  CAPTURE(round);
  tcp_relay to_b{get_address("to-b"), get_address("b")};
  tcp_relay to_c{get_address("to-c"), get_address("c")};
  voters = {"to-c"};
  launch("b");
  voters = {"to-b"};
  launch("c");
  REQUIRE((to_b.await_connections(1) && to_c.await_connections(1)));
  to_b.open();
  to_c.open();
  await_query("b", "stop log@c");
  await_query("c", "stop log@b");
  CHECK_THAT(get_history(),
             Catch::Contains(lines{"stop log@b b", "stop log@c c"}));
}

TEST_CASE_METHOD(process_cluster,
                 "voters are added and removed through any node") {
  lease = "1500ms";
  start({"a", "b", "c"});
  CHECK_THAT(run_refused_command("b", "voters remove a"),
             contains("is the only voter"));
  CHECK_THAT(run_refused_command("b", "voters add x"),
             contains("no link to a node named 'x'"));
  CHECK_THAT(run_refused_command("b", "voters add b"),
             contains("cluster.voters"));
  voters = {"a", "b", "c"};
  REQUIRE(get_process("a").stop_with_signal(SIGTERM) == 0);
  start({"a"});
  await_node("a", "b", "up");
  await_node("a", "c", "up");
  CHECK(run_ctl("c", "voters add b").stdout_text == "b is a voter\n");
  CHECK(run_command("a", "voters add c") == json{{"name", "c"}});
  CHECK(get_voter_names(run_command("b", "voters list"))
        == lines{"a", "b", "c"});
  CHECK(run_ctl("b", "voters remove a").stdout_text
        == "a is no longer a voter\n");
  kill_node("a");
  auto after = await_node("b", "a", "down");
  CHECK(get_voter_names(after) == lines{"b", "c"});
  CHECK(run_command("c", "add app late --type echo")["state"] == "running");
}

TEST_CASE_METHOD(
  process_cluster,
  "a voter whose disk is gone regains its vote through replace") {
  lease = "1500ms";
  voters = {"a", "b", "c"};
  start(voters);
  kill_node("c");
  std::filesystem::remove_all(directory / "data/c");
  start({"c"});
  CHECK(get_process("c").await_log("swactorctl voters replace c"));
  run_command("c", "voters replace c");
  kill_node("a");
  await_node("c", "a", "down");
  CHECK(run_command("c", "add app late --type echo")["state"] == "running");
}

TEST_CASE_METHOD(process_cluster,
                 "one survivor recovers a cluster that has lost its majority") {
  voters = {"a", "b", "c"};
  trees += make_journal_table("db");
  start(voters);
  auto before = await_owner("a", "db");
  // The survivor is the leader, whose log has all acknowledged entries.
  run_command("a", "add app added --type echo");
  std::string survivor = await_node("a", "a", "up")["leader"];
  for (const auto& id : voters)
    kill_node(id);
  auto survivor_log = directory / "data" / survivor / "voter.log";
  auto previous = read_file(survivor_log);
  REQUIRE(launch(survivor, {}, {"--recover"}).await_exit() == 0);
  CHECK((read_file(survivor_log.string() + ".backup-1") == previous));
  auto recovered = read_file(survivor_log);
  REQUIRE(launch(survivor, {}, {"--recover"}).await_exit() == 0);
  CHECK((read_file(survivor_log) == recovered));
  launch(survivor);
  CHECK(await_owner(survivor, "db", before)["node"] == survivor);
  await_child(survivor, "added", "running");
  CHECK(get_voter_names(run_command(survivor, "voters")) == lines{survivor});
  std::string outdated = survivor == "a" ? "b" : "a";
  start({outdated});
  run_command(survivor, "voters add " + outdated);
  CHECK(exists(directory / "data" / outdated / "voter.log.backup-1"));
  CHECK(has_no_overlap());
}

TEST_CASE_METHOD(
  process_cluster,
  "a locked, mismatched or corrupt data directory stops the node") {
  auto await_error_output = [](logged_process& rejected_node) {
    CHECK(rejected_node.await_exit() == 1);
    return rejected_node.get_stderr();
  };
  start({"a"});
  CHECK_THAT(await_error_output(launch("b", "data_dir = 'data/a'")),
             contains("another process uses"));
  REQUIRE(get_process("a").stop_with_signal(SIGTERM) == 0);
  auto log = directory / "data/a/voter.log";
  auto stored = read_file(log);
  CHECK_THAT(await_error_output(launch("b", "data_dir = 'data/a'")),
             contains("belongs to node 'a', not to 'b'"));
  CHECK_THAT(await_error_output(launch("c", {}, {"--recover"})),
             contains("nothing to recover"));
  cluster_name = "other";
  CHECK_THAT(await_error_output(launch("a")),
             contains("belongs to cluster 'test', not to 'other'"));
  CHECK((read_file(log) == stored));
  stored.at(32) ^= 1;
  std::ofstream{log} << stored;
  CHECK_THAT(await_error_output(launch("a")), contains("is damaged at byte"));
  CHECK((read_file(log) == stored));
}

TEST_CASE_METHOD(
  process_cluster,
  "a node whose trees differ logs a warning and changes nothing") {
  start({"a"});
  trees += make_journal_table("extra");
  start({"b"});
  CHECK(get_process("b").await_log("differs from the cluster's"));
  CHECK_THAT(get_process("b").get_stderr(), contains("swactorctl apply"));
  CHECK(run_command("b", "status")["children"].empty());
}
