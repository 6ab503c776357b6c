// Placement of children on node processes, and failover when a node is lost.

#include "support/processes.hpp"

#include <format>

using namespace swactor;
using namespace swactor::test;

namespace {

/// For tests in which no lease may expire, however busy the machine is.
constexpr const char* safe_lease = "2s";

/// A voter, and two nodes with a GPU of which `b` runs the child `db`.
struct gpu_cluster : process_cluster {
  json start_cluster(std::string_view keys = {}) {
    lease = safe_lease;
    trees +=
      make_journal_table("db", std::format("{}\n{}", gpu_requirement, keys));
    start({"a"});
    start({"b"}, gpu_label);
    await_owner("a", "db");
    start({"c"}, gpu_label);
    auto owner = await_owner("a", "db");
    REQUIRE(owner["node"] == "b");
    return owner;
  }
};

} // namespace

TEST_CASE_METHOD(process_cluster, "capability_placement") {
  lease = safe_lease;
  trees += make_journal_table("trainer", gpu_requirement);
  start({"a"}, "labels = { zone = 'us-1' }\nresources = { memory_mb = 8000 }");
  CHECK_THAT(await_child("a", "trainer", "pending")["reason"],
             contains("a does not meet 'gpu'"));
  CHECK_THAT(run_refused_command("a", "whereis trainer"), contains("pending"));
  CHECK(get_history().empty());

  start({"b"}, "labels = { gpu = 'a100', zone = 'eu-1' }\nresources = { "
               "memory_mb = 64000 }");
  CHECK(await_child("a", "trainer", "running")["node"] == "b");
  CHECK(get_history() == lines{"start trainer b"});

  start(
    {"c"},
    "labels = { zone = 'eu-2' }\nresources = { gpu = 2, memory_mb = 32000 }");
  int child_count = 0;
  auto place_child = [&](const std::string& constraint) {
    return run_command(
      "c", std::format("add app x{} --type echo --requires", ++child_count), 0,
      {constraint})["node"];
  };
  CHECK(place_child("gpu") == "c"); // c has fewer children than b.
  CHECK(place_child("gpu == a100") == "b");
  CHECK(place_child("zone != us-1") == "c");
  CHECK(place_child("memory_mb > 32000") == "b");
  CHECK(place_child("memory_mb >= 32000") == "c");
  CHECK(place_child("memory_mb < 32000") == "a");
  CHECK(place_child("memory_mb <= 8000") == "a");
  CHECK(place_child("zone") == "a");
  CHECK(place_child("tpu").is_null());
}

TEST_CASE_METHOD(gpu_cluster, "name_re_registration") {
  auto first = start_cluster();
  run_command("c", "kill db");
  auto second = await_owner("a", "db", first);
  CHECK(second["node"] == "b");
  for (const auto* id : {"a", "b", "c"}) {
    await_owner(id, "db", first);
    CHECK(await_query(id, "call db hello")["reply"] == "hello");
  }
  kill_node("b");
  for (const auto* id : {"a", "c"}) {
    CHECK(await_owner(id, "db", second)["node"] == "c");
    CHECK(await_query(id, "call db again")["reply"] == "again");
  }
  CHECK(has_no_overlap());
}

TEST_CASE_METHOD(
  gpu_cluster,
  "a node without a majority stops its children and rejoins by itself") {
  auto before = start_cluster();
  get_process("a").send_signal(SIGSTOP);
  await_history("stop db b");
  await_links("b", 2);
  CHECK_THAT(run_refused_command("b", "add app late --type echo"),
             contains("no_leader"));
  get_process("a").send_signal(SIGCONT);
  await_owner("b", "db", before);
  await_node("b", "b", "up");
  CHECK(has_no_overlap());
}

TEST_CASE_METHOD(
  gpu_cluster,
  "an eager child runs without a majority and its duplicate is stopped") {
  auto first = start_cluster("failover = 'eager'");
  get_process("b").send_signal(SIGSTOP);
  auto second = await_owner("a", "db", first);
  get_process("b").send_signal(SIGCONT);
  await_history("stop db b");
  CHECK(await_child("a", "db", "running")["token"] == second["token"]);

  run_command("a",
              "add app other --type journal --arg path=journal --requires gpu");
  auto other = await_owner("a", "other");
  kill_node("a");
  await_history(std::format("stop other {}", other.value("node", "")));
  CHECK(run_command("c", "call db hello")["reply"] == "hello");
  start({"a"});
  CHECK(await_child("a", "db", "running")["token"] == second["token"]);
}

TEST_CASE_METHOD(
  process_cluster,
  "tokens and changes to children outlive the voter and then every node") {
  trees += make_journal_table("db", gpu_requirement)
           + make_journal_table("removed") + make_journal_table("stopped")
           + make_journal_table("finished", "restart = 'transient'",
                                ", exit_after = '1ms'")
           + make_journal_table("exhausted", "max_restarts = 1",
                                ", crash_after = '1ms'");
  start({"a"});
  start({"b"}, gpu_label);
  auto owner = await_owner("a", "db");
  run_command("b", "add app added --type echo");
  run_command("b", "remove removed");
  run_command("b", "stop stopped");
  await_child("a", "finished", "finished");
  await_child("a", "exhausted", "failed");
  auto count_other_starts = [this] {
    return std::ranges::count_if(
      read_journal(), [](const journal_record& record) {
        return record.event == "start" && record.child != "db";
      });
  };
  auto start_count = count_other_starts();

  kill_node("a");
  await_history("stop db b");
  start({"a"});
  owner = await_owner("b", "db", owner);

  kill_node("a");
  kill_node("b");
  launch("b", gpu_label);
  start({"a"});
  await_owner("a", "db", owner);
  await_child("a", "added", "running");
  auto children = await_node("a", "b", "up")["children"];
  CHECK(find_by_name(children, "removed").is_null());
  CHECK(find_by_name(children, "stopped")["state"] == "stopped");
  CHECK(find_by_name(children, "finished")["state"] == "finished");
  CHECK_THAT(find_by_name(children, "exhausted")["reason"],
             contains("max_restarts"));
  CHECK(count_other_starts() == start_count);
  CHECK(has_no_overlap());
}

TEST_CASE_METHOD(process_cluster, "remote children report their real exits") {
  lease = safe_lease;
  start({"a"});
  start({"b"}, gpu_label);
  auto make_add_command = [](std::string_view arguments) {
    return std::format("add app {} --type journal --requires gpu --restart "
                       "transient --max-restarts 0",
                       arguments);
  };
  run_command(
    "a", make_add_command("done --arg path=journal --arg exit_after=50ms"));
  run_command(
    "a", make_add_command("thrown --arg path=journal --arg crash_after=50ms"));
  run_command("a", make_add_command("killed --arg path=journal"));
  run_command("a", "kill killed");
  await_child("a", "done", "finished");
  CHECK_THAT(await_child("a", "thrown", "failed")["reason"],
             contains("crash_after has passed"));
  CHECK_THAT(await_child("a", "killed", "failed")["reason"], contains("kill"));
  CHECK_THAT(run_refused_command(
               "a", make_add_command("broken --arg path=no/such/directory")),
             contains("cannot write"));
  CHECK(run_command("a", make_add_command("fine --arg path=journal"))["node"]
        == "b");
}

TEST_CASE_METHOD(
  process_cluster,
  "the next leader adopts the survivors and a minority rejects changes") {
  lease = safe_lease;
  voters = {"a", "b", "c"};
  for (const auto& id : voters)
    launch(id, std::format("labels = {{ home = '{}' }}", id));
  std::map<std::string, json> owners;
  for (const auto& id : voters) {
    await_node(id, id, "up");
    owners[id] = run_command(
      id,
      std::format(
        "add app of-{} --type journal --arg path=journal --requires home=={}",
        id, id));
  }
  std::string leader = run_command(
    "a", "add app movable --type journal --arg path=journal")["node"];
  REQUIRE(run_command("a", "status")["leader"] == leader);
  auto movable = await_owner("a", "movable");
  kill_node(leader);
  std::erase(voters, leader);
  await_owner(voters[0], "movable", movable);
  await_child(voters[1], "of-" + leader, "pending");
  for (const auto& id : voters)
    CHECK(run_command(id, "whereis of-" + id)["token"] == owners[id]["token"]);
  CHECK(has_no_overlap());

  kill_node(voters[0]);
  auto status = await_links(voters[1], 1);
  CHECK_THAT(status["problem"], contains("there is no leader"));
  CHECK(status["children"].size() == 4);
  for (const auto* change :
       {"add app late --type echo", "stop movable", "voters remove a"})
    CHECK_THAT(run_refused_command(voters[1], change), contains("no_leader"));
  CHECK_THAT(run_ctl(voters[1], "status").stdout_text,
             Catch::StartsWith("As far as this node knows"));
  CHECK(get_process(voters[1]).stop_with_signal(SIGTERM) == 0);
}

TEST_CASE_METHOD(gpu_cluster,
                 "a node that is told to stop moves its children first") {
  auto before = start_cluster();
  CHECK(get_process("b").stop_with_signal(SIGTERM) == 0);
  CHECK(await_owner("a", "db", before)["node"] == "c");
  CHECK(get_process("c").stop_with_signal(SIGINT) == 0);
  await_child("a", "db", "pending");
  CHECK(get_process("a").stop_with_signal(SIGTERM) == 0);
  CHECK(get_history()
        == lines{"start db b", "stop db b", "start db c", "stop db c"});
}

TEST_CASE_METHOD(
  process_cluster,
  "a leader that is told to stop transfers its children and its leadership") {
  voters = {"a", "b", "c"};
  start(voters);
  auto before =
    run_command("a", "add app db --type journal --arg path=journal");
  std::string leader = await_node("a", "a", "up")["leader"];
  CHECK(get_process(leader).stop_with_signal(SIGTERM) == 0);
  std::erase(voters, leader);
  await_node(voters[0], leader, "down");
  CHECK(await_child(voters[1], "db", "running")["node"] != leader);
  CHECK(has_no_overlap());
}

TEST_CASE_METHOD(process_cluster, "a cluster of one stops in reverse order and "
                                  "applies its config file at restart") {
  voters = {};
  trees += make_journal_table("db") + make_journal_table("api");
  start({"a"});
  await_owner("a", "api");
  run_command("a", "add app added --type echo");
  CHECK(get_process("a").stop_with_signal(GENERATE(SIGTERM, SIGINT)) == 0);
  CHECK(get_history()
        == lines{"start db a", "start api a", "stop api a", "stop db a"});
  trees = make_tree_table("app") + make_journal_table("db")
          + make_journal_table("web");
  start({"a"});
  await_owner("a", "web");
  await_owner("a", "added");
  CHECK_THAT(run_refused_command("a", "whereis api"), contains("unknown_name"));
  CHECK(has_no_overlap());
}

TEST_CASE_METHOD(process_cluster,
                 "a failed root is retried while the other trees stay up") {
  voters = {};
  trees += make_journal_table("stable")
           + make_tree_table("failing", "intensity = { restarts = 0 }")
           + make_journal_table("db");
  start({"a"});
  auto stable_owner = await_owner("a", "stable");
  auto before = await_owner("a", "db");
  run_command("a", "kill db");
  CHECK(get_process("a").await_log("'failing' exceeded 0 restarts"));
  await_owner("a", "db", before);
  CHECK(run_command("a", "whereis stable") == stable_owner);
}

TEST_CASE_METHOD(process_cluster,
                 "any node can manage the node-scoped tree of another node") {
  lease = safe_lease;
  trees = make_tree_table(
            "own", "scope = 'node'\nstrategy = "
                   "'restart_dependents'\nstrategy_args = { api = ['db'] }")
          + make_journal_table("db") + make_journal_table("api");
  start({"a", "b"});
  auto owner_on_a = await_owner("b", "api@a");
  auto owner_on_b = await_owner("a", "api@b");
  run_command("a", "kill db@b");
  await_owner("a", "api@b", owner_on_b);
  CHECK(run_command("b", "whereis api@a") == owner_on_a);
  CHECK(run_command("a", "add own@b extra --type echo")["name"] == "extra@b");
  CHECK(await_query("a", "call extra@b hello")["reply"] == "hello");
  run_command("a", "stop extra@b");
  await_child("a", "extra@b", "stopped");
  CHECK(run_command("a", "start extra@b")["state"] == "running");
  run_command("a", "remove extra@b");
  CHECK_THAT(run_refused_command("a", "kill extra@b"),
             contains("no_such_child"));
  CHECK_THAT(run_refused_command("a", "kill db@x"), contains("no node 'x'"));
  CHECK(get_process("b").stop_with_signal(SIGTERM) == 0);
  auto history = get_history();
  CHECK(lines{history.end() - 2, history.end()}
        == lines{"stop api@b b", "stop db@b b"});
  await_query("a", "status",
              [](json& status) { return status["children"].size() == 2; });
}
