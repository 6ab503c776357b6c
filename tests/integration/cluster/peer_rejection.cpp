// A rejection by a seed does not stop a node that is a cluster member.

#include "support/processes.hpp"
#include "support/tcp_relay.hpp"

using namespace swactor;
using namespace swactor::test;

TEST_CASE_METHOD(process_cluster,
                 "a seed that leads back to the node stops only a "
                 "node that has never joined") {
  tcp_relay alias{get_address("alias"), get_address("a")};
  alias.open();
  voters = {"a", "alias", "absent"};
  CHECK(launch("a").await_exit() == 2);
  voters = {"a"};
  start({"a"});
  kill_node("a");
  voters = {"a", "alias", "absent"};
  CHECK(launch("a").await_log("is this node"));
  await_node("a", "a", "up");
  CHECK(get_process("a").stop_with_signal(SIGTERM) == 0);
}

TEST_CASE_METHOD(process_cluster,
                 "a member outlives another cluster at its seed") {
  trees += make_journal_table("db", gpu_requirement);
  start({"a"});
  start({"b"}, gpu_label);
  await_owner("a", "db");
  kill_node("a");
  cluster_name = "other";
  launch("a", "data_dir = 'other'");
  REQUIRE(get_process("b").await_log("refused by"));
  cluster_name = "test";
  start({"a"});
  await_node("b", "b", "up");
  CHECK(await_query("b", "call db hello")["reply"] == "hello");
}
