// Tests the state that survives a leader change, or the restart of a
// single-node cluster.

#include "simulation/scenarios/scenario.hpp"
#include "util/codec.hpp"

using namespace swactor;
using namespace swactor::sim;

namespace {

/// Three voters, and the only node that has the label `worker`.
struct takeover_scenario : scenario {
  takeover_scenario() : scenario(3, 1) {
    worker.capabilities.labels["worker"] = "yes";
  }

  void replace_leader() {
    auto& previous = find_leader()->node;
    previous.process->crash();
    wait_for_convergence();
    start_node(previous);
    wait_for_convergence();
  }

  void restart_all_nodes() {
    for (auto& node : nodes)
      node.process->crash();
    for (auto& node : nodes)
      start_node(node);
    wait_for_convergence();
  }

  void kill_child(const std::string& name) {
    REQUIRE(execute_command(worker, protocol::kill_request{name}).has_value());
    wait_for_convergence();
  }

  cluster_status get_status() {
    return find_leader()->leader.machine->get_status(find_leader()->now());
  }

  child_status get_child(std::string_view name) {
    auto status = get_status();
    REQUIRE(status.trees.find(name) != nullptr);
    return *status.trees.find(name);
  }

  std::string add_to_pool() {
    auto result = execute_command(
      worker, protocol::add_request{"jobs", {protocol::flat_spec{}}});
    REQUIRE(result.has_value());
    return result.value().name;
  }

  simulated_node& worker = nodes[3];
};

} // namespace

TEST_CASE_METHOD(takeover_scenario, "restart limits survive leader changes") {
  auto limited = GENERATE(values<child_spec>(
    {make_job("db").max_restarts(2), make_job("db").intensity(2, 1h),
     make_job("db").backoff({.limit = 2, .reset_after = 1h})}));
  bootstrap(supervisor_spec{"root"}.child(limited.require("worker")));
  kill_child("db");
  replace_leader();
  kill_child("db");
  if (limited.options().intensity)
    replace_leader();
  else
    restart_all_nodes();
  kill_child("db");
  CHECK(get_child("db").state == child_state::failed);
}

TEST_CASE_METHOD(takeover_scenario,
                 "a supervisor's restart window survives leader changes") {
  bootstrap(supervisor_spec{"root"}.intensity(2, 1h).child(
    make_job("db").require("worker")));
  for (int i = 0; i < 2; ++i) {
    kill_child("db");
    replace_leader();
  }
  CHECK(get_child("root").restarts == 0);
  kill_child("db");
  CHECK(get_child("root").restarts == 1);
}

TEST_CASE_METHOD(takeover_scenario,
                 "uptimes and counts survive leader changes") {
  bootstrap(supervisor_spec{"root"}
              .child(make_job("db").require("worker"))
              .child(make_job("paused").require("worker"))
              .child(supervisor_spec{"jobs"}.pool(make_job("model"))));
  kill_child("paused");
  REQUIRE(
    execute_command(worker, protocol::stop_request{"paused"}).has_value());
  kill_child("db");
  REQUIRE(execute_command(worker, protocol::stop_request{"db"}).has_value());
  REQUIRE(execute_command(worker, protocol::start_request{"db"}).has_value());
  run_for(1min);
  auto before = get_status().trees;
  auto start_time = now();
  replace_leader();
  for (const auto& expected : before.children) {
    CAPTURE(expected.name);
    auto actual = get_child(expected.name);
    CHECK(actual.restarts == expected.restarts);
    CHECK(actual.generation == expected.generation);
    if (expected.state == child_state::running)
      CHECK(abs(actual.uptime - expected.uptime - (now() - start_time)) < 1s);
  }
}

TEST_CASE_METHOD(takeover_scenario, "a pool never generates a name twice") {
  bootstrap(supervisor_spec{"jobs"}.pool(make_job("model")));
  CHECK(add_to_pool() == "jobs-1");
  REQUIRE(
    execute_command(worker, protocol::remove_request{"jobs-1"}).has_value());
  replace_leader();
  CHECK(add_to_pool() == "jobs-2");
  REQUIRE(
    execute_command(worker, protocol::remove_request{"jobs-2"}).has_value());
  restart_all_nodes();
  CHECK(add_to_pool() == "jobs-3");
}

TEST_CASE_METHOD(takeover_scenario, "a node is listed until it is forgotten") {
  bootstrap();
  auto forget_node = [this](const std::string& name) {
    return execute_command(nodes[0], protocol::forget_request{name})
      .error_or({})
      .code;
  };
  CHECK(forget_node("d") == errc::refused);
  worker.process->crash();
  replace_leader();
  replace_leader();
  auto nodes = get_status().nodes;
  REQUIRE(nodes.size() == 4);
  CHECK(nodes[3].state == node_state::down);
  CHECK(nodes[3].capabilities.labels.contains("worker"));
  CHECK(forget_node("d") == errc::none);
  CHECK(forget_node("d") == errc::unknown_name);
  CHECK(get_status().nodes.size() == 3);
  replace_leader();
  CHECK(get_status().nodes.size() == 3);
  start_node(worker);
  wait_for_convergence();
  CHECK(get_status().nodes.size() == 4);
}

TEST_CASE(
  "a cluster of one keeps apply and remove while its file is unchanged") {
  scenario cluster{1};
  auto& node = cluster.nodes[0];
  auto make_root = [](const child_spec& db) {
    return supervisor_spec{"root"}.child(db).child(make_job("api"));
  };
  auto restart_node = [&] {
    node.process->crash();
    cluster.start_node(node);
    cluster.wait_for_convergence();
  };
  cluster.bootstrap(make_root(make_job("db")));
  auto revised = make_root(make_job("db").args({{"version", {"2"}}}));
  protocol::apply_request apply{protocol::flatten(revised)};
  REQUIRE(cluster.execute_command(node, apply).has_value());
  REQUIRE(
    cluster.execute_command(node, protocol::remove_request{"api"}).has_value());
  restart_node();
  CHECK(cluster.get_instance("db").command.options.args.contains("version"));
  CHECK(cluster.tree_invariants.get_live_instances("api").empty());

  cluster.tree_invariants.children.at("api").existence =
    child_model::presence::unknown;
  REQUIRE(cluster.execute_command(node, apply).has_value());
  restart_node();
  CHECK(cluster.tree_invariants.get_live_instances("api").size() == 1);

  cluster.tree_invariants.children.at("db").expected_args.reset();
  cluster.tree_definitions[0].definition =
    util::encode(protocol::flatten(make_root(make_job("db").shutdown(1s))));
  restart_node();
  CHECK(cluster.get_instance("db").command.options.args.empty());
}
