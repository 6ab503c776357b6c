#include "coordination/ids.hpp"
#include "simulation/scenarios/scenario.hpp"

#include <format>

using namespace swactor;
using namespace swactor::sim;

namespace {

/// Starts all children on `owner`. The `spare` node, which is also feasible,
/// joins afterwards.
void bootstrap_on_one_worker(scenario& cluster, const supervisor_spec& root) {
  auto& owner = cluster.nodes[3];
  auto& spare = cluster.nodes[4];
  for (auto* node : {&owner, &spare})
    node->capabilities.labels["worker"] = "yes";
  cluster.declare_tree(root);
  for (auto& node : cluster.nodes)
    if (&node != &spare)
      cluster.start_node(node);
  cluster.wait_for_convergence();
  cluster.start_node(spare);
  cluster.wait_for_convergence();
}

supervisor_spec make_flat_tree(int child_count, failover mode) {
  supervisor_spec root{"root"};
  root.intensity(1, 1h);
  for (int i = 0; i < child_count; ++i)
    root.child(make_job(std::format("c{}", i))
                 .require("worker")
                 .failover(mode)
                 .max_restarts(0));
  return root;
}

void check_all_run_on(scenario& cluster, int child_count,
                      const simulated_node& node) {
  for (int i = 0; i < child_count; ++i)
    CHECK(cluster.get_instance(std::format("c{}", i)).owner == node.process);
  CHECK_FALSE(cluster.tree_invariants.children.at("root").has_begun_to_stop);
}

} // namespace

TEST_CASE(
  "after each healed partition all nodes see the same single instance") {
  scenario cluster{3};
  cluster.bootstrap(supervisor_spec{"root"}.child(make_job("db")));
  for (int round = 0; round < 10; ++round) {
    const auto& before = cluster.get_instance("db");
    cluster.isolate_node(before.owner->node);
    cluster.wait_until([&] {
      return !before.is_alive
             && !cluster.tree_invariants.get_live_instances("db").empty();
    });
    cluster.heal_partitions();
    cluster.wait_for_convergence();
    CHECK(cluster.get_instance("db").command.token > before.command.token);
    for (const auto& node : cluster.nodes)
      CHECK(scenario::get_replica_status(node, "db").token
            == cluster.get_instance("db").command.token);
  }
}

TEST_CASE("100 children of a lost node move under an intensity of 1") {
  scenario cluster{3, 2};
  bootstrap_on_one_worker(cluster, make_flat_tree(100, failover::exclusive));
  check_all_run_on(cluster, 100, cluster.nodes[3]);
  cluster.nodes[3].process->crash();
  cluster.wait_for_convergence();
  check_all_run_on(cluster, 100, cluster.nodes[4]);
}

TEST_CASE(
  "200 duplicate eager children stop on healing and do not count as failures") {
  scenario cluster{3, 2};
  bootstrap_on_one_worker(cluster, make_flat_tree(200, failover::eager));
  auto& isolated = *cluster.nodes[3].process;
  cluster.isolate_node(isolated.node);
  cluster.wait_until([&] {
    return cluster.nodes[4].process->host.machine.get_instance_count() == 200;
  });
  // The partition heals before the lease expires in one run, and after it in
  // the other.
  if (GENERATE(false, true))
    cluster.wait_until(
      [&] { return isolated.get_valid_lease() == coordination::lease_id{}; });
  CHECK(isolated.host.machine.get_instance_count() == 200);
  cluster.heal_partitions();
  cluster.wait_for_convergence();
  check_all_run_on(cluster, 200, cluster.nodes[4]);
  CHECK(scenario::get_replica_status(isolated.node, "c199").restarts == 1);
}

TEST_CASE("a frozen owner is dead before its successor starts") {
  scenario cluster{3};
  cluster.bootstrap(supervisor_spec{"root"}.child(make_job("db")));
  const auto& frozen = cluster.get_instance("db");
  frozen.owner->pause(cluster.timers.lease * 3);
  cluster.wait_until([&] { return !frozen.is_alive; });
  CHECK(cluster.event_counts["process killed by its lease timer"] == 1);
  cluster.wait_for_convergence();
  CHECK(frozen.command.token < cluster.get_instance("db").command.token);
}

TEST_CASE("a child moves within two leases when one part of its node stalls") {
  auto part_id = GENERATE(from_range(worker::all_node_components));
  bool stalls_leader = GENERATE(false, true);
  CAPTURE(name_of(part_id), stalls_leader);
  scenario cluster{3};
  cluster.bootstrap(supervisor_spec{"root"}
                      .child(make_job("x"))
                      .child(make_job("y"))
                      .child(make_job("z")));
  auto is_chosen = [&](const char* name) {
    return (cluster.get_instance(name).owner == cluster.find_leader())
           == stalls_leader;
  };
  std::array names{"x", "y", "z"};
  const auto* name = *std::ranges::find_if(names, is_chosen);
  auto* stalled = cluster.get_instance(name).owner;
  stalled->get_part(part_id).stall_until(never);
  cluster.run_for(cluster.timers.lease * 2);
  CHECK(cluster.get_instance(name).owner != stalled);
}

TEST_CASE("a node whose stall is over renews again and takes children") {
  scenario cluster{3};
  cluster.bootstrap(supervisor_spec{"root"}.child(make_job("db")));
  auto* stalled = cluster.get_instance("db").owner;
  stalled->registry.stall_until(cluster.now() + cluster.timers.lease * 3);
  cluster.run_for(cluster.timers.lease * 5 / 2);
  CHECK(stalled->get_valid_lease() == coordination::lease_id{});
  cluster.wait_for_convergence();
  CHECK(stalled->get_unfenced_lease() != coordination::lease_id{});
}

TEST_CASE("a node stops when one of its actors ends") {
  auto part_id =
    GENERATE(worker::node_component::link, worker::node_component::host,
             worker::node_component::registry, worker::node_component::leader);
  scenario cluster{3};
  cluster.bootstrap(supervisor_spec{"root"}.child(make_job("db")));
  auto* failed = cluster.get_instance("db").owner;
  failed->kill_part(part_id);
  cluster.run_for(cluster.timers.lease * 2);
  CHECK_FALSE(failed->is_alive());
  CHECK(cluster.get_instance("db").owner != failed);
}

TEST_CASE("a new leader adopts the children on the surviving nodes") {
  scenario cluster{3};
  cluster.bootstrap(supervisor_spec{"root"}
                      .child(make_job("x"))
                      .child(make_job("y"))
                      .child(make_job("z")));
  std::vector before{&cluster.get_instance("x"), &cluster.get_instance("y"),
                     &cluster.get_instance("z")};
  cluster.find_leader()->crash();
  cluster.wait_for_convergence();
  CHECK(std::ranges::count(before, true, &simulated_instance::is_alive) == 2);
}

TEST_CASE(
  "a child that is lost with the leader continues its generation count") {
  scenario cluster{3};
  cluster.bootstrap(supervisor_spec{"root"}.child(make_job("db")));
  REQUIRE(cluster.get_instance("db").owner == cluster.find_leader());
  auto& observer = cluster.get_follower();
  cluster.find_leader()->crash();
  cluster.wait_for_convergence();
  CHECK(scenario::get_replica_status(observer, "db").generation
        == generation{2});
  CHECK(scenario::get_replica_status(observer, "db").restarts == 1);
  CHECK(cluster.event_counts["event: failed"] == 1);
  CHECK(cluster.event_counts["event: moved"] == 1);
}

TEST_CASE("one cut link among five nodes evicts at most one") {
  auto first_index = GENERATE(range<size_t>(0, 4));
  auto second_index = GENERATE_COPY(range<size_t>(first_index + 1, 5));
  auto voter_count = GENERATE(size_t{3}, size_t{5});
  scenario cluster{voter_count, 5 - voter_count};
  cluster.bootstrap();
  std::vector<coordination::lease_id> before;
  before.reserve(cluster.nodes.size());
  for (const auto& node : cluster.nodes)
    before.push_back(node.process->get_unfenced_lease());
  cluster.partition_pair(cluster.nodes[first_index],
                         cluster.nodes[second_index]);
  cluster.run_for(cluster.timers.lease * 10);
  auto evicted_count =
    std::ranges::count_if(cluster.nodes, [&](const simulated_node& node) {
      return node.process->get_unfenced_lease() != before[node.index];
    });
  CHECK(evicted_count <= 1);
  cluster.heal_partitions();
  cluster.wait_for_convergence();
}
