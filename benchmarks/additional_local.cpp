// The single-process workloads that have no OTP equivalent.

#include "caf_compat/core.hpp"
#include "config/reader.hpp"
#include "placement/scheduler.hpp"
#include "supervisor_under_test.hpp"

#include <format>
#include <latch>
#include <thread>

namespace swactor::bench {

namespace {

using namespace std::chrono_literals;

factory_ptr make_quiet_worker() {
  return actor_factory(worker, caf_compat::handle{});
}

supervisor_spec make_flat_tree(size_t size, const child_spec& prototype) {
  auto spec = make_unlimited_supervisor("bench");
  for (size_t i = 0; i < size; ++i)
    spec.child(prototype.named(std::to_string(i)));
  return spec;
}

results measure_start_and_stop(caf::actor_system& system,
                               supervisor_spec spec) {
  stopwatch start_watch;
  auto tree = require_value(supervise(system, std::move(spec)));
  auto start_ms = start_watch.get_elapsed_ms();
  stopwatch stop_watch;
  require_success(tree.shutdown().failure);
  return {{"start_ms", start_ms}, {"stop_ms", stop_watch.get_elapsed_ms()}};
}

results run_ref(caf::actor_system& system, size_t size) {
  auto tree = require_value(
    supervise(system, make_flat_tree(1, child("", make_quiet_worker()))));
  return compare_handles(system, size, tree, "0");
}

results run_deep(caf::actor_system& system, size_t size) {
  auto spec = child("leaf", make_quiet_worker());
  for (size_t i = 1; i < size; ++i)
    spec = make_unlimited_supervisor(std::to_string(i)).child(std::move(spec));
  return measure_start_and_stop(
    system, make_unlimited_supervisor("bench").child(std::move(spec)));
}

results run_wide(caf::actor_system& system, size_t size) {
  auto root = make_unlimited_supervisor("bench");
  auto factory = make_quiet_worker();
  for (size_t i = 0; i < size; ++i) {
    auto branch = make_unlimited_supervisor(std::to_string(i));
    for (int j = 0; j < 10; ++j)
      branch.child(child(std::format("{}.{}", i, j), factory));
    root.child(std::move(branch));
  }
  return measure_start_and_stop(system, std::move(root));
}

results run_tasks(caf::actor_system& system, size_t size) {
  auto wait_for_stop = [](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock guard{mutex};
    std::condition_variable_any{}.wait(guard, stop, [] { return false; });
  };
  return measure_start_and_stop(system,
                                make_flat_tree(size, task("", wait_for_stop)));
}

results run_health(caf::actor_system& system, size_t size) {
  constexpr size_t round_count = 10;
  std::latch probed{static_cast<ptrdiff_t>(size)};
  std::atomic<size_t> probe_count = 0;
  auto probed_actor = [&]() -> caf::behavior {
    return {[&, seen_count = size_t{0}](caf::ping_atom) mutable {
      ++probe_count;
      if (++seen_count == round_count)
        probed.count_down();
      return true;
    }};
  };
  auto prototype =
    child("", with_probe(actor_factory(probed_actor), caf::ping_atom_v));
  auto tree = require_value(
    supervise(system, make_flat_tree(size, prototype.health({200ms, 10s}))));
  auto before = get_cpu_ms();
  probe_count = 0;
  probed.wait();
  return {{"cpu_us_per_probe",
           (get_cpu_ms() - before) * 1e3 / static_cast<double>(probe_count)}};
}

/// Restarts one child `size` times, after passing its supervisor to `prepare`.
results
measure_restarts(caf::actor_system& system, size_t size,
                 const std::function<void(const supervisor&)>& prepare) {
  std::optional<supervisor_under_test> tree;

  double initial_resident_bytes = 0;
  size_t restart_count = 0;
  stopwatch watch;
  return client::run_script(system, [&](client& self) {
    tree = make_supervisor(self, supervisor_kind::one_for_one, 1);
    prepare(*static_cast<supervisor*>(tree->owner.get()));
    auto run_round = [&](const client::continuation& continue_loop) {
      self.wait_for_children(1, [&] {
        if (restart_count++ == size / 10)
          initial_resident_bytes = get_resident_bytes();
        self.fail_child(self.children.front());
        self.children.clear();
        continue_loop();
      });
    };
    self.repeat(size, run_round, [&] {
      results measured{
        {"us_per_restart", watch.get_elapsed_us() / static_cast<double>(size)},
        {"growth_bytes", get_resident_bytes() - initial_resident_bytes}};
      self.children.clear();
      self.wait_for_children(1, [&self, &tree, measured] {
        self.stop(tree->actor, [&self, measured] { self.finish(measured); });
      });
    });
  });
}

constexpr size_t observer_count = 100;

results run_observers(caf::actor_system& system, size_t size) {
  std::vector<event_stream> streams;
  return measure_restarts(system, size, [&streams](const supervisor& tree) {
    while (streams.size() < observer_count)
      streams.push_back(tree.events());
  });
}

results run_subscribers(caf::actor_system& system, size_t size) {
  std::latch saw_final_event{observer_count};
  std::atomic<size_t> delivered_count = 0;
  auto subscriber = [&](caf::unit_t) -> caf::behavior {
    return {[&, seen_count = size_t{0}](const event& received) mutable {
      seen_count += received.kind == event_kind::lagged ? 0 : 1;
      if (received.kind == event_kind::stopped && received.child == "bench") {
        delivered_count += seen_count;
        saw_final_event.count_down();
      }
    }};
  };
  stopwatch watch;
  auto measured = measure_restarts(system, size, [&](const supervisor& tree) {
    for (size_t i = 0; i < observer_count; ++i)
      tree.subscribe(system.spawn(subscriber, caf::unit));
  });
  saw_final_event.wait();
  return {measured.front(),
          {"events_per_ms",
           static_cast<double>(delivered_count) / watch.get_elapsed_ms()}};
}

results run_idle(caf::actor_system& system, size_t size) {
  auto measure_idle_cpu = [] {
    std::this_thread::sleep_for(
      200ms); // CAF's workers poll briefly before they sleep.
    auto before = get_cpu_ms();
    std::this_thread::sleep_for(1s);
    return get_cpu_ms() - before;
  };
  auto baseline_ms = measure_idle_cpu();
  auto tree = require_value(
    supervise(system, make_flat_tree(size, child("", make_quiet_worker()))));
  return {{"bare_cpu_ms_per_s", baseline_ms},
          {"cpu_ms_per_s", measure_idle_cpu()}};
}

results run_status(caf::actor_system& system, size_t size) {
  auto tree = require_value(
    supervise(system, make_flat_tree(size, child("", make_quiet_worker()))));
  stopwatch watch;
  expect(require_value(tree.status()).children.size() == size + 1,
         "all children listed");
  return {{"total_ms", watch.get_elapsed_ms()}};
}

results run_config(caf::actor_system&, size_t size) {
  std::string text = "[node]\nname = 'a'\n[[supervisor]]\nname = 'app'\n";
  for (size_t i = 0; i < size; ++i)
    text += std::format("[[supervisor.child]]\nname = 'c{}'\ntype = "
                        "'echo'\nshutdown = '2s'\nrequires = ['gpu']\n",
                        i);
  stopwatch watch;
  auto parsed = config::read_text(text, "bench.toml", {strategies{}});
  expect(parsed.cluster_trees.at(0).children().size() == size,
         "all children read");
  return {{"total_ms", watch.get_elapsed_ms()}};
}

/// Runs the scheduler alone, because one machine cannot run 1,000 nodes.
results run_placement(caf::actor_system&, size_t size) {
  std::vector<placement::candidate_node> nodes(1000);
  std::vector<placement::candidate_node*> node_pointers;
  for (auto& candidate : nodes) {
    auto i = static_cast<int64_t>(node_pointers.size());
    candidate.name = std::format("n{}", i);
    candidate.capabilities = {
      {{"zone", std::to_string(i % 7)}, {"version", std::to_string(i % 3)}},
      {{"cpu", 64}, {"gpu", i % 5}, {"memory_mb", 256'000}},
      {"job"},
      {}};
    node_pointers.push_back(&candidate);
  }
  std::vector<child_spec> children;
  for (size_t i = 0; i < size; ++i) {
    auto& spec =
      children.emplace_back(child_of_type(std::format("set{}", i % 20), "job"));
    spec.resource("cpu", 1)
      .resource("memory_mb", static_cast<int64_t>(i % 4000))
      .require(std::format("zone not in ({}, 6)", i % 50))
      .prefer("version >= 2")
      .spread("zone")
      .max_per_node(4);
    if (i % 10 == 0)
      spec.resource("gpu", 1);
  }
  stopwatch watch;
  placement::scheduler scheduler{"n0"};
  scheduler.set_nodes(node_pointers);
  for (const auto& spec : children) {
    auto requirements = scheduler.get_requirements(spec.options(), spec.name());
    auto* node =
      scheduler.select_node(spec.name(), *requirements, nullptr).node;
    expect(node != nullptr, "a node for each child");
    scheduler.reserve(*node, requirements);
    ++node->load;
  }
  return {{"total_ms", watch.get_elapsed_ms()}};
}

} // namespace

results compare_handles(caf::actor_system& system, size_t size,
                        const control& names, std::string_view name) {
  std::array targets{caf::actor_cast<handle>(require_value(names.lookup(name))),
                     caf::actor_cast<handle>(require_value(names.ref(name)))};
  // The two handles alternate, so that changes in machine load affect both.
  constexpr size_t batch_count = 40;
  std::array<std::vector<double>, 2> samples;
  auto requests_per_batch = std::max<size_t>(1, size / batch_count);
  size_t batch_index = 0;
  stopwatch watch;
  return client::run_script(system, [&](client& self) {
    auto run_request = [&](const client::continuation& continue_loop) {
      self.send_request<int32_t>(targets.at(batch_index % 2),
                                 caf::make_message(int32_t{1}),
                                 std::ref(continue_loop));
    };
    auto run_batch = [&,
                      run_request](const client::continuation& continue_loop) {
      watch = {};
      self.repeat(requests_per_batch, run_request, [&] {
        samples.at(batch_index++ % 2)
          .push_back(watch.get_elapsed_us()
                     / static_cast<double>(requests_per_batch));
        continue_loop();
      });
    };
    self.repeat(2 * batch_count, run_batch, [&] {
      auto plain_us = get_percentile(samples[0], 50);
      auto ref_us = get_percentile(samples[1], 50);
      self.finish({{"plain_us", plain_us},
                   {"ref_us", ref_us},
                   {"ratio", ref_us / plain_us}});
    });
  });
}

std::vector<workload> get_additional_local_workloads() {
  return {
    {"ref", "N requests through a ref, and through a plain handle", run_ref},
    {"deep", "a chain of N supervisors starts and stops", run_deep},
    {"wide", "N supervisors of ten children each start and stop", run_wide},
    {"tasks", "N tasks start and stop", run_tasks},
    {"health", "N children are probed five times a second", run_health},
    {"observers", "N restarts, with 100 observers that never read",
     run_observers},
    {"subscribers", "N restarts, with 100 actors that receive events",
     run_subscribers},
    {"endurance", "N restarts, and the memory that the last nine tenths add",
     [](auto& system, size_t size) {
       return measure_restarts(system, size, [](const auto&) {});
     }},
    {"idle", "processor time with N idle children, and with none", run_idle},
    {"status", "the status of N children", run_status},
    {"placement", "choosing among 1,000 nodes for N children", run_placement},
    {"config", "reading a config file with N children", run_config},
  };
}

} // namespace swactor::bench
