// Workloads with several processes.

#include "test_cluster.hpp"

#include <csignal>
#include <thread>

namespace swactor::bench {

namespace {

using namespace std::chrono_literals;

child_spec make_constrained_child(std::string name, std::string type,
                                  std::string constraint) {
  return child_of_type(std::move(name), std::move(type))
    .require(std::move(constraint));
}

supervisor_spec make_flat_tree(std::string name, size_t size,
                               const child_spec& prototype) {
  auto spec = make_unlimited_supervisor(std::move(name));
  for (size_t i = 0; i < size; ++i)
    spec.child(prototype.named(std::to_string(i)));
  return spec;
}

results run_failover(caf::actor_system& system, size_t size, failover mode) {
  test_cluster cluster{system, {"main", "victim", "spare"}, 1};
  cluster.launch_node("victim");
  auto& main = cluster.start_main_node({make_unlimited_supervisor("bench")});
  auto victim = cluster.wait_for_node("victim");
  std::promise<caf::actor> client_promise;
  std::promise<void> all_started;
  std::promise<std::pair<handle, stopwatch>> kill_promise;
  auto script = [&](client& self) {
    self.wait_for_children(size, [&] {
      self.children.clear();
      self.wait_for_children(size, [&] {
        auto [spare, watch] = kill_promise.get_future().get();
        for (const auto& child : self.children)
          expect(child->node() == spare->node(), "all children on the spare");
        wait_until("all names to resolve",
                   [&] { return are_all_resolved(main, size); });
        self.finish({{"total_ms", watch.get_elapsed_ms()}});
      });
      all_started.set_value();
    });
    client_promise.set_value(caf::actor_cast<caf::actor>(&self));
  };
  std::packaged_task<results()> run_client{
    [&] { return client::run_script(system, script); }};
  auto measured = run_client.get_future();
  std::thread{std::move(run_client)}.detach();
  require_value(
    main.register_name("client", client_promise.get_future().get()));
  require_value(caf_compat::request_blocking(
    system, victim, 1min, caf::make_message(std::string{"client"})));
  require_value(main.add(
    "bench",
    make_flat_tree(
      "tree", size,
      make_constrained_child("", "worker", "name != main").failover(mode))));
  all_started.get_future().wait();
  cluster.launch_node("spare");
  auto spare = cluster.wait_for_node("spare");
  std::this_thread::sleep_for(200ms); // As in the OTP benchmark.
  kill_promise.set_value({spare, {}});
  cluster.send_signal("victim", SIGKILL);
  return measured.get();
}

results run_remote_ref(caf::actor_system& system, size_t size) {
  test_cluster cluster{system, {"main", "b"}, 1};
  cluster.launch_node("b");
  auto& main = cluster.start_main_node({make_unlimited_supervisor("bench")});
  cluster.wait_for_node("b");
  require_value(
    main.add("bench", make_constrained_child("0", "quiet", "name == b")));
  return compare_handles(system, size, main, "0");
}

results run_cluster_add(caf::actor_system& system, size_t size) {
  test_cluster cluster{system, {"main", "b", "c"}, 3};
  cluster.launch_node("b");
  cluster.launch_node("c");
  auto& main = cluster.start_main_node({make_unlimited_supervisor("bench")});
  cluster.wait_for_node("b");
  cluster.wait_for_node("c");
  auto make_child = [](size_t i) {
    return child_of_type(std::to_string(i), "quiet");
  };
  auto sequential_count = std::min<size_t>(size, 200);
  stopwatch watch;
  for (size_t i = size; i < size + sequential_count; ++i)
    require_value(main.add("bench", make_child(i)));
  auto sequential_ms =
    watch.get_elapsed_ms() / static_cast<double>(sequential_count);
  auto make_add_request = [&](size_t i) {
    return std::pair{
      caf::actor_cast<handle>(main.handle()),
      caf::make_message(add_child_atom_v, std::string{"bench"}, make_child(i))};
  };
  watch = {};
  auto measured = client::run_script(system, [&](client& self) {
    send_requests<std::string>(self, size, make_add_request, [&] {
      self.finish({{"total_ms", watch.get_elapsed_ms()},
                   {"one_at_a_time_ms", sequential_ms}});
    });
  });
  expect(are_all_resolved(main, size), "all names to resolve");
  return measured;
}

results run_adopt(caf::actor_system& system, size_t size) {
  test_cluster cluster{system, {"a", "b", "c", "main"}, 3};
  for (const char* voter : {"a", "b", "c"})
    cluster.launch_node(voter);
  auto& main = cluster.start_main_node({make_unlimited_supervisor("bench")});
  std::map<std::string, handle> voters;
  for (const char* voter : {"a", "b", "c"})
    voters[voter] = cluster.wait_for_node(voter);
  stopwatch watch;
  require_value(main.add(
    "bench",
    make_flat_tree("tree", size,
                   make_constrained_child("", "quiet", "name == main"))));
  auto start_ms = watch.get_elapsed_ms();
  watch = {};
  auto before = require_value(main.cluster_status());
  auto status_ms = watch.get_elapsed_ms();
  watch = {};
  caf_compat::send(caf::actor_cast<handle>(main.handle()),
                   voters.at(before.leader),
                   caf::make_message(caf::close_atom_v));
  wait_until("the leader to leave", [&] {
    return caf_compat::has_exited(voters.at(before.leader))
           && main.lookup_consistent("0");
  });
  auto adopt_ms = watch.get_elapsed_ms();
  auto after = require_value(main.cluster_status());
  expect(after.leader != before.leader
           && std::ranges::equal(before.trees.children, after.trees.children,
                                 {}, &child_status::token,
                                 &child_status::token),
         "a new leader with the same children");
  return {
    {"start_ms", start_ms}, {"status_ms", status_ms}, {"adopt_ms", adopt_ms}};
}

results run_operate(caf::actor_system& system, size_t size) {
  test_cluster cluster{system, {"main", "b", "c"}, 3};
  cluster.launch_node("b");
  cluster.launch_node("c");
  auto prototype = child_of_type("", "quiet").prefer("name == b");
  auto& main = cluster.start_main_node();
  cluster.wait_for_node("b");
  cluster.wait_for_node("c");
  results measured;
  auto measure_step = [&](std::string metric, uint32_t expected_generation,
                          const auto& command) {
    stopwatch watch;
    command();
    wait_until("all children to run",
               [&] { return are_all_resolved(main, size); });
    measured.push_back({std::move(metric), watch.get_elapsed_ms()});
    for (const auto& child : require_value(main.status()).children)
      expect(child.supervisor.empty()
               || number(child.generation) == expected_generation,
             "one start of each child");
  };
  measure_step("create_ms", 1, [&] {
    require_value(main.apply({make_flat_tree("bench", size, prototype)}));
  });
  measure_step("no_change_ms", 1, [&] {
    require_value(main.apply({make_flat_tree("bench", size, prototype)}));
  });
  measure_step("change_all_ms", 2, [&] {
    require_value(
      main.apply({make_flat_tree("bench", size, prototype.shutdown(1s))}));
  });
  measure_step("drain_ms", 3, [&] { require_success(main.drain("b")); });
  return measured;
}

results run_single_node(caf::actor_system& system, size_t size) {
  test_cluster cluster{system, {"main"}, 0};
  auto spec = make_flat_tree("bench", size, child_of_type("", "quiet"));
  stopwatch watch;
  auto& main = cluster.start_main_node({std::move(spec)});
  wait_until("all children to run",
             [&] { return are_all_resolved(main, size); });
  auto start_ms = watch.get_elapsed_ms();
  watch = {};
  require_success(main.stop());
  return {{"start_ms", start_ms}, {"stop_ms", watch.get_elapsed_ms()}};
}

} // namespace

std::vector<workload> get_cluster_workloads() {
  return {
    get_register_workload(),
    get_programs_workload(),
    {"failover", "the process with N eager children is killed",
     [](auto& system, size_t size) {
       return run_failover(system, size, failover::eager);
     }},
    {"failover_exclusive", "the same with exclusive children, as by default",
     [](auto& system, size_t size) {
       return run_failover(system, size, failover::exclusive);
     }},
    {"remote_ref", "like ref, to a child in another process", run_remote_ref},
    {"cluster_add", "N children are added to a tree of three voters",
     run_cluster_add},
    {"adopt", "the leader leaves, and the next adopts N children", run_adopt},
    {"operate", "N children are created, changed and drained", run_operate},
    {"node", "a single-node cluster with N children starts and stops",
     run_single_node},
  };
}

} // namespace swactor::bench
