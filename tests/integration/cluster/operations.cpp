// Placement, drains and new specs, through the C++ API of real nodes.

#include "support/nodes.hpp"

#include <future>

using namespace swactor;
using namespace swactor::test;

namespace {

struct worker_cluster : in_process_cluster {
  worker_cluster() {
    add_type("worker");
  }

  void advertise_resources(const std::string& name, resource_map resources,
                           label_map labels = {}) {
    labels["home"] = name;
    REQUIRE_FALSE(get_node(name).advertise(labels, resources));
  }

  std::string await_running_node(std::string_view name,
                                 uint32_t min_generation = 0) {
    return await_state(name, child_state::running, min_generation).node;
  }

  node_status get_node_status(const std::string& name) {
    auto nodes = require_value(get_node("a").cluster_status()).nodes;
    return *std::ranges::find(nodes, name, &node_status::name);
  }
};

} // namespace

TEST_CASE_METHOD(
  worker_cluster,
  "a resource goes to one child at a time and stays with one that crashes") {
  root.child(make_remote_child("w").resource("gpu", 1).replicas(2));
  start({"a", "b"});
  CHECK_THAT(await_state("w-0", child_state::pending).reason,
             contains("b has no 'gpu'"));
  advertise_resources("b", {{"gpu", 1}});
  CHECK(await_running_node("w-0") == "b");
  REQUIRE_FALSE(get_node("a").kill("w-0"));
  CHECK(await_running_node("w-0", 2) == "b");
  CHECK(get_node_status("b").reserved == resource_map{{"gpu", 1}});
  auto explanation = require_value(get_node("b").explain("w-1"));
  CHECK(explanation.child.state == child_state::pending);
  CHECK(explanation.nodes.at(1).reason
        == "has too little 'gpu' free: 0 of 1, and it takes 1");
  CHECK_THAT(describe(get_node("b").advertise({}, {})),
             contains("resource 'gpu' to 0: running children reserve 1"));
  REQUIRE_FALSE(get_node("a").stop("w-0"));
  CHECK(await_running_node("w-1") == "b");
  CHECK_THAT(describe(get_node("a").explain("w").error()),
             contains("did you mean 'w-0'"));
}

TEST_CASE_METHOD(worker_cluster, "a program ranks the nodes") {
  auto rank_by_name = [](std::string_view, const node_offer& candidate) {
    return candidate.name == "b" ? 1.0 : 0.0;
  };
  launch("a", get_system("a"), {.rank = rank_by_name});
  start({"b", "c"});
  require_value(
    get_node("c").add("root", child_of_type("w", "worker").replicas(3)));
  for (const auto* name : {"w-0", "w-1", "w-2"})
    CHECK(await_running_node(name) == "b");
}

TEST_CASE_METHOD(worker_cluster,
                 "a slow child does not overlap when its node and the "
                 "next are drained together") {
  gate exit_gate;
  add_type("slow", {.on_exit = make_blocking_hook(exit_gate)});
  root.child(make_remote_child("w", "slow").shutdown(forever));
  start({"a", "b"});
  REQUIRE(await_running_node("w") == "b");
  start({"c", "d"});
  auto first = std::async([this] { return get_node("a").drain("b"); });
  await_state("w", child_state::stopping);
  CHECK_FALSE(get_node("a").drain("c"));
  CHECK(first.wait_for(0s) == std::future_status::timeout);
  exit_gate.open();
  CHECK_FALSE(first.get());
  CHECK(await_running_node("w", 2) == "d");
  CHECK(log.take_lines() == lines{"start w", "end w", "start w"});
}

TEST_CASE_METHOD(
  worker_cluster,
  "with the only GPU node drained a GPU child waits for another") {
  start({"a", "b"});
  advertise_resources("b", {{"gpu", 1}});
  REQUIRE_FALSE(get_node("b").drain("b"));
  CHECK(get_node_status("b").state == node_state::draining);
  require_value(
    get_node("a").add("root", child_of_type("w", "worker").require("gpu")));
  CHECK_THAT(await_state("w", child_state::pending).reason,
             contains("b is draining"));
  launch("c", get_system("c"));
  advertise_resources("c", {{"gpu", 1}});
  CHECK(await_running_node("w") == "c");
  REQUIRE_FALSE(get_node("a").drain("c"));
  await_state("w", child_state::pending);
  REQUIRE_FALSE(get_node("a").undrain("b"));
  CHECK(await_running_node("w") == "b");
  CHECK_THAT(describe(get_node("a").drain("bb")), contains("did you mean 'b'"));
  CHECK_THAT(describe(get_node("a").forget("b")),
             contains("connected or holds a lease"));
}

TEST_CASE_METHOD(worker_cluster,
                 "a drain waits for a temporary child until its deadline") {
  drain_deadline = 200ms;
  root.child(make_remote_child("once").restart(temporary));
  start({"a", "b"});
  REQUIRE(await_running_node("once") == "b");
  start({"c"});
  auto start_time = boot_clock::now();
  REQUIRE_FALSE(get_node("a").drain("b"));
  CHECK(boot_clock::now() - start_time >= drain_deadline);
  CHECK(require_value(get_node("a").status()).find("once") == nullptr);
  CHECK(log.take_lines() == lines{"start once", "end once"});
  CHECK(require_value(get_node("a").apply({root})).empty());
}

TEST_CASE_METHOD(worker_cluster,
                 "a node that leaves kills what would outlast its deadline") {
  drain_deadline = 400ms;
  // The child processes its mailbox too slowly to reach the exit message.
  add_type("slow",
           {.on_work = [](auto&) { std::this_thread::sleep_for(10ms); }});
  root.child(make_remote_child("w", "slow").shutdown(forever));
  start({"a", "b"});
  REQUIRE(await_running_node("w") == "b");
  for (int i = 0; i < 10'000; ++i)
    send_anonymously(await_actor("b", "w"), caf::tick_atom_v);
  get_node("b").request_stop();
  CHECK_FALSE(get_node("b").wait(test_timeout));
  await_state("w", child_state::pending);
}

TEST_CASE_METHOD(worker_cluster,
                 "apply rejects a type that only a pending child has") {
  root.child(make_remote_child("x"));
  start({"a", "b"});
  await_running_node("x");
  REQUIRE(
    get_node("a").add(root.name(), make_remote_child("pending", "wroker")));
  auto result = get_node("a").apply(
    {make_unlimited_supervisor().child(make_remote_child("x", "wroker"))});
  REQUIRE_FALSE(result);
  CHECK_THAT(describe(result.error()),
             contains("no node knows the type 'wroker'"));
}

TEST_CASE_METHOD(worker_cluster,
                 "apply validates all trees first and a plan changes nothing") {
  root.child(make_remote_child("x")).child(make_remote_child("y"));
  start({"a", "b"});
  await_running_node("y");
  log.take_lines();
  auto updated_tree = make_unlimited_supervisor()
                        .child(make_remote_child("x").shutdown(1s))
                        .child(make_remote_child("z"));
  auto invalid_tree = make_unlimited_supervisor("other").child(
    make_remote_child("typo", "wroker"));
  CHECK_THAT(
    describe(get_node("b").apply({updated_tree, invalid_tree}).error()),
    contains("no node knows the type 'wroker'; did you mean 'worker'"));
  CHECK(require_value(get_node("b").plan({updated_tree})).size() == 3);
  CHECK(log.take_lines().empty());
  CHECK(require_value(get_node("b").apply({updated_tree})).size() == 3);
  await_running_node("x", 2);
  await_running_node("z");
  CHECK_THAT(log.take_lines(), Catch::UnorderedEquals(lines{
                                 "end y", "end x", "start x", "start z"}));
  CHECK(require_value(get_node("b").plan({updated_tree})).empty());
}

TEST_CASE_METHOD(worker_cluster,
                 "each node has the history of all trees in the cluster") {
  node_trees = {
    make_unlimited_supervisor("own").child(child_of_type("log", "worker"))};
  start({"a", "b", "c"});
  await_actor("a", "log@b");
  auto events = get_node("c").events();
  REQUIRE_FALSE(get_node("a").kill("log@b"));
  CHECK(await_event(events, event_kind::failed, "log@b").node == "b");
  for (const auto* name : {"a", "b", "c"}) {
    std::vector<recorded_event> history;
    auto count_failures = [&history] {
      return std::ranges::count(
        history, event_kind::failed,
        [](auto& recorded) { return recorded.what.kind; });
    };
    while (count_failures() == 0) {
      auto new_events =
        require_value(get_node(name).history(history.size(), test_timeout));
      REQUIRE(new_events.at(0).serial == history.size() + 1);
      history.append_range(new_events);
    }
    CHECK(count_failures() == 1);
  }
}

TEST_CASE_METHOD(in_process_cluster,
                 "a child that blocks during a sequence on the leader's "
                 "node delays no other child") {
  gate start_gate;
  gate stop_gate;
  add_type("worker");
  add_type("slow", {.on_init = make_blocking_hook(start_gate),
                    .on_exit = make_blocking_hook(stop_gate)});
  root.child(child_of_type("other", "worker"))
    .child(make_unlimited_supervisor("sequence")
             .child(child_of_type("before", "worker").replicas(20))
             .child(child_of_type("slow", "slow").shutdown(test_timeout))
             .child(child_of_type("after", "worker").replicas(20)));
  start({"a"});
  REQUIRE(start_gate.await_waiter());
  REQUIRE_FALSE(get_node("a").kill("other"));
  await_state("other", child_state::running, 2);
  start_gate.open();
  await_state("sequence", child_state::running);
  auto stopped = std::async([this] { return get_node("a").stop("sequence"); });
  CHECK(stop_gate.await_waiter());
  CHECK_FALSE(get_node("a").kill("other"));
  await_state("other", child_state::running, 3);
  await_state("before-19", child_state::running);
  stop_gate.open();
  CHECK_FALSE(stopped.get());
}
