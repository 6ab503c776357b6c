// Regression tests for rare event orderings that random runs have found.

#include "simulation/scenarios/scenario.hpp"

using namespace swactor;
using namespace swactor::sim;

namespace {

protocol::add_request make_add_command(std::string supervisor,
                                       const child_spec& spec) {
  return {std::move(supervisor), protocol::flatten(spec)};
}

} // namespace

TEST_CASE("replicas show which children wait for a pending child") {
  scenario cluster{3, 1};
  auto& late_node = cluster.nodes[3];
  late_node.capabilities.labels["gpu"] = "yes";
  cluster.declare_tree(supervisor_spec{"root"}
                         .strategy(rest_for_one)
                         .child(make_job("db"))
                         .child(make_job("model").require("gpu"))
                         .child(make_job("api")));
  for (size_t i = 0; i < 3; ++i)
    cluster.start_node(cluster.nodes[i]);
  cluster.wait_for_convergence();
  CHECK(scenario::get_replica_status(cluster.get_follower(), "root").state
        == child_state::pending);
  CHECK(scenario::get_replica_status(cluster.nodes[0], "api").reason
        == "waits for 'model'");
  cluster.start_node(late_node);
  cluster.wait_for_convergence();
  CHECK(scenario::get_replica_status(late_node, "api").state
        == child_state::running);
}

TEST_CASE(
  "a child that is stopped before its supervisor starts stays stopped") {
  scenario cluster{3};
  cluster.bootstrap();
  auto& sender = cluster.get_follower();
  // Commands wait for the link, and then arrive in one batch.
  sender.blocked_destinations.set(cluster.find_leader()->node.index);
  cluster.send_command(
    sender,
    make_add_command("root", supervisor_spec{"team"}.child(make_job("db"))));
  auto stopped = cluster.send_command(sender, protocol::stop_request{"db"});
  cluster.run_for(cluster.timers.get_tick_interval());
  cluster.heal_partitions();
  REQUIRE(cluster.wait_for_result(stopped).has_value());
  cluster.wait_for_convergence();
  CHECK(scenario::get_replica_status(sender, "db").state
        == child_state::stopped);
}

TEST_CASE("a cluster of one that is stopping acknowledges no removal") {
  scenario cluster{1};
  cluster.bootstrap();
  auto& node = cluster.nodes[0];
  cluster.fault_rates.stuck_percent = 100;
  auto slow_percent = make_job("db").shutdown(1s);
  REQUIRE(cluster.execute_command(node, make_add_command("root", slow_percent))
            .has_value());
  auto& target = node.process->host.instances.front();
  auto removed = cluster.send_command(node, protocol::remove_request{"db"});
  cluster.wait_until([&] { return target.scheduled_exit.has_value(); });
  node.process->leave();
  node.process->host.schedule_exit(target, exit_kind::lost,
                                   cluster.timers.get_tick_interval());
  CHECK(cluster.wait_for_result(removed).error_or({}).code
        == errc::not_running);
}

TEST_CASE("a stale exit does not restart a supervisor that has failed") {
  scenario cluster{3, 1};
  auto& worker = cluster.nodes[3];
  worker.capabilities.labels["gpu"] = "yes";
  cluster.bootstrap(supervisor_spec{"root"}.strategy(notify).child(
    supervisor_spec{"team"}.child(make_job("db").require("gpu"))));
  auto& leader_process = *cluster.find_leader();
  const auto& victim = cluster.get_instance("db");
  cluster.send_command(leader_process.node, protocol::kill_request{"team"});
  cluster.wait_until([&] { return victim.scheduled_exit.has_value(); });
  // The host is never told to forget that exit.
  leader_process.node.blocked_destinations.set(worker.index);
  cluster.wait_until([&] {
    return leader_process.registry.machine.find_name("team")->status.state
           == child_state::failed;
  });
  leader_process.crash();
  cluster.wait_for_convergence();
  CHECK(scenario::get_replica_status(worker, "team").state
        == child_state::failed);
}

TEST_CASE("a new leader does not adopt an eager instance that was replaced") {
  scenario cluster{3, 1};
  auto& worker = cluster.nodes[3];
  worker.capabilities.labels["gpu"] = "yes";
  cluster.bootstrap(supervisor_spec{"root"}.child(
    make_job("cache").require("gpu").failover(failover::eager)));
  auto& leader_process = *cluster.find_leader();
  const auto& replaced = cluster.get_instance("cache");
  cluster.isolate_node(worker);
  cluster.wait_until([&] {
    return leader_process.registry.machine.find_name("cache")->status.state
           == child_state::pending;
  });
  leader_process.crash();
  cluster.heal_partitions();
  cluster.wait_for_convergence();
  CHECK(cluster.get_instance("cache").command.token > replaced.command.token);
}
