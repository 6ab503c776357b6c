// Rolling restarts, drains and recovery, with node processes.

#include "support/processes.hpp"

using namespace swactor;
using namespace swactor::test;

TEST_CASE_METHOD(
  process_cluster,
  "restarting every node in turn loses no child and overlaps none") {
  voters = {"a", "b", "c"};
  lease = "3s";
  trees += make_journal_table("p", "replicas = 3")
           + make_journal_table("t", "restart = 'transient'")
           + make_tree_table("group", "strategy = 'rest_for_one'")
           + make_journal_table("g", "replicas = 2");
  const lines children{"p-0", "p-1", "p-2", "t", "g-0", "g-1"};
  start(voters);
  for (const auto& id : voters) {
    for (const auto& child : children)
      await_child(id, child, "running");
    REQUIRE(get_process(id).stop_with_signal(SIGTERM) == 0);
    start({id});
  }
  for (const auto& child : children)
    await_child("a", child, "running");
  CHECK(has_no_overlap());
}

TEST_CASE_METHOD(process_cluster,
                 "a drain and a reservation outlast the leader") {
  voters = {"a", "b", "c"};
  trees += make_journal_table("w", "replicas = 2\nresources = { gpu = 1 }");
  start(voters);
  start({"x", "y"}, "resources = { gpu = 1 }");
  await_child("x", "w-1", "running");
  await_child("x", "w-0", "running");
  run_command("x", "drain y");
  auto before = await_node("x", "y", "draining");
  kill_node(before["leader"]);
  auto after = await_query("x", "status", [&](json& status) {
    return status["problem"].is_null() && status["leader"] != before["leader"];
  });
  CHECK(find_by_name(after["nodes"], "y")["state"] == "draining");
  CHECK(find_by_name(after["nodes"], "x")["reserved"]["gpu"] == 1);
  run_command("x", "undrain y");
  CHECK(await_child("x", "w-0", "running")["node"]
        != await_child("x", "w-1", "running")["node"]);
  CHECK(has_no_overlap());
}

TEST_CASE_METHOD(process_cluster,
                 "a copy of a running voter's log restores a lost cluster") {
  voters = {"a", "b", "c"};
  start(voters);
  auto before = run_command("a", "add app kept --type echo");
  REQUIRE(wait_until([&] {
    return read_file(directory / "data/b/voter.log").contains("child/kept");
  }));
  std::filesystem::copy(directory / "data/b/voter.log", directory / "backup");
  for (const auto& id : voters)
    kill_node(id);
  std::filesystem::remove_all(directory / "data");
  std::filesystem::create_directories(directory / "data/b");
  std::filesystem::copy(directory / "backup", directory / "data/b/voter.log");
  REQUIRE(launch("b", {}, {"--recover"}).await_exit() == 0);
  launch("b");
  await_owner("b", "kept", before);
  start({"a"});
  run_command("a", "voters add a");
}

TEST_CASE_METHOD(process_cluster,
                 "a recovery probes the voters in the log, and treats "
                 "an unresponsive one as alive") {
  lease = "2s";
  voters = {"a", "b", "c"};
  start(voters);
  kill_node("a");
  voters = {"a"};
  std::string expected = "reports a leader";
  await_node("b", "a", "down");
  if (GENERATE(false, true)) {
    get_process("b").send_signal(SIGSTOP);
    get_process("c").send_signal(SIGSTOP);
    expected = "may have a leader";
  }
  auto& recovery = launch("a", {}, {"--recover"});
  CHECK(recovery.await_exit() == 1);
  CHECK_THAT(recovery.get_stderr(), contains(expected));
}

TEST_CASE_METHOD(process_cluster,
                 "a recovery can skip an address that was reused") {
  voters = {"a", "b", "c"};
  start(voters);
  for (const auto& id : voters)
    kill_node(id);
  voters = {};
  start({"b"}, "data_dir = 'other'");
  voters = {"a"};
  auto reused_address = to_string(get_address("b"));
  CHECK(launch("a", {}, {"--recover"}).await_exit() == 1);
  CHECK_THAT(get_process("a").get_stderr(),
             contains("--skip-voter " + reused_address));
  CHECK(launch("a", {}, {"--skip-voter", reused_address}).await_exit() == 2);
  CHECK(
    launch("a", {}, {"--recover", "--skip-voter", "localhost:1"}).await_exit()
    == 2);
  CHECK_THAT(get_process("a").get_stderr(),
             contains("localhost:1 is not a voter"));
  CHECK(
    launch("a", {}, {"--recover", "--skip-voter", reused_address}).await_exit()
    == 0);
  start({"a"});
}

TEST_CASE_METHOD(process_cluster,
                 "a cluster of one runs a stopped temporary child "
                 "at its next start") {
  voters = {};
  trees += make_journal_table("job", "restart = 'temporary'");
  start({"a"});
  auto first = await_owner("a", "job");
  run_command("a", "stop job");
  REQUIRE(get_process("a").stop_with_signal(SIGTERM) == 0);
  start({"a"});
  CHECK(await_owner("a", "job", first)["node"] == "a");
}
