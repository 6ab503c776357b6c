// Startup of node processes with existing or missing voter data.

#include "support/processes.hpp"

using namespace swactor;
using namespace swactor::test;

TEST_CASE_METHOD(process_cluster,
                 "voter logs of format 1 load completely at new addresses") {
  constexpr uint64_t last_stored_token = 1'799'428'124'038'475;
  std::filesystem::copy(SWACTOR_SOURCE_DIR "/tests/data/cluster-format-1",
                        directory / "data",
                        std::filesystem::copy_options::recursive);
  lease = "1500ms";
  voters = {"a", "b", "c"};
  trees.clear();
  for (const auto& id : voters)
    launch(id);
  for (const auto* name : {"web-0", "web-1", "cache", "jobs-1", "added"}) {
    auto child = await_child("a", name, "running");
    CHECK(child["node"] != "c");
    CHECK(child["token"] > last_stored_token);
  }
  auto status = await_node("a", "c", "draining");
  const auto& children = status["children"];
  CHECK(children.size() == 9);
  CHECK(find_by_name(children, "held")["state"] == "stopped");
  CHECK(find_by_name(children, "job")["state"] == "finished");
  CHECK(find_by_name(children, "trainer")["state"] == "pending");
  CHECK(find_by_name(children, "added")["added"] == true);
  CHECK(find_by_name(children, "jobs-1")["supervisor"] == "jobs");
  CHECK(run_command("a", "add jobs")["name"] != "jobs-1");
  await_query("a", "voters", [this](json& status) {
    return std::ranges::all_of(voters, [&](const std::string& id) {
      return find_by_name(status["voters"], id)["address"]
             == to_string(get_address(id));
    });
  });
}

TEST_CASE_METHOD(
  process_cluster,
  "a wiped bootstrap voter with an outdated config rejoins its cluster") {
  lease = "3s";
  voters = {"a", "b", "c"};
  start(voters);
  run_command("a", "add app added --type echo");
  kill_node("a");
  std::filesystem::remove_all(directory / "data/a");
  voters = {"a"};
  start({"a"});
  await_child("a", "added", "running");
  run_command("a", "voters replace a");
  CHECK_FALSE(get_process("b").has_exited());
  CHECK_FALSE(get_process("c").has_exited());
}
