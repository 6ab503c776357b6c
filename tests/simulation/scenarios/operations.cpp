#include "simulation/scenarios/scenario.hpp"

#include <format>

using namespace swactor;
using namespace swactor::sim;

TEST_CASE("10000 children move with at most 50 starts in progress") {
  scenario cluster{1, 2};
  cluster.max_starts = 50;
  cluster.nodes[1].capabilities.labels["worker"] = "yes";
  cluster.nodes[2].capabilities.labels["worker"] = "yes";
  constexpr size_t child_count = 10'000;
  supervisor_spec root{"root"};
  for (size_t i = 0; i < child_count; ++i)
    root.child(make_job(std::format("c{}", i)).require("worker"));
  cluster.declare_tree(root);
  cluster.start_node(cluster.nodes[0]);
  cluster.start_node(cluster.nodes[1]);
  cluster.run_for(5min);
  REQUIRE(cluster.nodes[1].process->host.machine.get_instance_count()
          == child_count);
  cluster.start_node(cluster.nodes[2]);
  cluster.nodes[1].process->crash();
  const auto& started = cluster.nodes[2].process->host.instances;
  size_t ready_count = 0;
  ptrdiff_t max_concurrent_starts = 0;
  cluster.wait_until(
    [&] {
      for (; ready_count < started.size() && started[ready_count].is_ready;)
        ++ready_count;
      max_concurrent_starts =
        std::max(max_concurrent_starts,
                 std::count_if(
                   started.begin() + static_cast<ptrdiff_t>(ready_count),
                   started.end(), [](auto& child) { return !child.is_ready; }));
      return ready_count == child_count;
    },
    1min);
  CHECK(max_concurrent_starts == 50);
}

TEST_CASE(
  "each child moves once when five nodes are replaced by preferred ones") {
  scenario cluster{1, 10};
  supervisor_spec root{"root"};
  for (int i = 0; i < 20; ++i)
    root.child(make_job(std::format("c{}", i))
                 .require("version")
                 .prefer("version >= 2"));
  cluster.declare_tree(root);
  for (auto& node : cluster.nodes) {
    if (node.index > 0)
      node.capabilities.labels["version"] = node.index <= 5 ? "1" : "2";
    if (node.index <= 5)
      cluster.start_node(node);
  }
  cluster.wait_for_convergence();
  for (size_t old_index = 1; old_index <= 5; ++old_index) {
    cluster.start_node(cluster.nodes[old_index + 5]);
    cluster.wait_for_convergence();
    cluster.nodes[old_index].process->leave();
    cluster.wait_until(
      [&] { return cluster.nodes[old_index].process == nullptr; });
    cluster.wait_for_convergence();
  }
  for (int i = 0; i < 20; ++i) {
    CHECK(cluster.get_instance(std::format("c{}", i)).owner->node.index > 5);
    CHECK(cluster.get_instance(std::format("c{}", i)).command.generation
          == generation{2});
  }
}

TEST_CASE("a new leader finishes the restart that an apply began") {
  scenario cluster{3, 1};
  auto& worker = cluster.nodes[3];
  worker.capabilities.labels["worker"] = "yes";
  auto db = make_job("db").require("worker");
  cluster.bootstrap(supervisor_spec{"root"}.child(db));
  auto& leader_node = cluster.find_leader()->node;
  leader_node.blocked_destinations.set(worker.index);
  db.args({{"version", {"2"}}});
  auto applied = cluster.execute_command(
    leader_node, protocol::apply_request{
                   protocol::flatten(supervisor_spec{"root"}.child(db))});
  REQUIRE(applied.has_value());
  REQUIRE(cluster.get_instance("db").command.options.args.empty());
  leader_node.process->crash();
  cluster.wait_for_convergence();
  CHECK(cluster.get_instance("db").command.options.args == db.options().args);
  CHECK(cluster.get_instance("db").command.generation == generation{2});
}

TEST_CASE(
  "an eager child that was replaced keeps its resources until it has exited") {
  scenario cluster{3, 1};
  auto& worker = cluster.nodes[3];
  worker.capabilities.resources["slots"] = 1;
  for (size_t i = 0; i < 3; ++i)
    cluster.nodes[i].capabilities.resources["slots"] = 0;
  cluster.bootstrap(supervisor_spec{"root"}.child(
    make_job("x").failover(failover::eager).resource("slots", 1)));
  const auto& first = cluster.get_instance("x");
  cluster.isolate_node(worker);
  cluster.run_for(cluster.timers.lease * GENERATE(2, 5) / 3);
  cluster.heal_partitions();
  cluster.wait_for_convergence();
  CHECK_FALSE(first.is_alive);
  CHECK(cluster.get_instance("x").owner == worker.process);
}

TEST_CASE("a leader that leaves moves its children before it hands over") {
  scenario cluster{3, 0, GENERATE(range<uint64_t>(1, 20))};
  cluster.bootstrap(supervisor_spec{"root"}
                      .strategy(notify)
                      .child(make_job("x"))
                      .child(make_job("y")));
  auto& leaving = cluster.find_leader()->node;
  leaving.process->leave();
  cluster.wait_until([&] { return leaving.process == nullptr; });
  cluster.wait_for_convergence();
  CHECK(cluster.get_instance("x").command.generation == generation{2});
  CHECK(cluster.event_counts["event: failed"] == 0);
}

TEST_CASE("a stored failure count is reset although the leader changes then") {
  scenario cluster{3, 1};
  auto& worker = cluster.nodes[3];
  worker.capabilities.labels["worker"] = "yes";
  cluster.bootstrap(
    supervisor_spec{"root"}.child(make_job("db").require("worker").backoff(
      {.limit = 1, .reset_after = 10s})));
  auto fail_child = [&] {
    auto& host = worker.process->host;
    host.schedule_exit(
      *std::ranges::find_if(host.instances, &simulated_instance::is_alive),
      exit_kind::failure);
  };
  fail_child();
  cluster.run_for(9900ms);
  auto& first_leader = cluster.find_leader()->node;
  first_leader.process->crash();
  cluster.wait_for_convergence();
  for (auto& node : cluster.nodes)
    if (node.process != nullptr)
      node.process->crash();
  for (auto& node : cluster.nodes)
    cluster.start_node(node);
  cluster.wait_for_convergence();
  fail_child();
  cluster.wait_for_convergence();
  CHECK(scenario::get_replica_status(worker, "db").state
        == child_state::running);
}
