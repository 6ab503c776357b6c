#pragma once

// Clusters whose nodes all run in the test's own process.

#include "support/temp_directory.hpp"
#include "support/workers.hpp"
#include "swactor/all.hpp"

namespace swactor::test {

/// A fixture. Node `a` is the only voter, and so the leader. Each node has the
/// label `home`, with its name, and an actor system unless it shares one.
struct in_process_cluster {
  struct node_system {
    test_config config{init};
    caf::actor_system system{config};
  };

  /// The cluster tree. Like `types`, set it before the first `start`.
  supervisor_spec root = make_unlimited_supervisor();
  std::vector<supervisor_spec> node_trees;
  factories types;
  /// Long, so that no lease expires on a loaded machine.
  duration lease = 2s;
  duration drain_deadline = node_config{}.drain_deadline;
  trace log;
  temp_directory directory;
  address voter_address = allocate_address();
  std::map<std::string, node_system> systems;
  std::map<std::string, node> nodes;

  caf::actor_system& get_system(const std::string& name) {
    return systems[name].system;
  }

  node& get_node(const std::string& name) {
    return nodes.at(name);
  }

  node_config make_config(const std::string& name) const {
    return {.name = name,
            .listen = name == "a" ? voter_address : allocate_address(),
            .data_dir = directory / name,
            .labels = {{"home", name}},
            .drain_deadline = drain_deadline,
            .cluster = cluster_config{"test", {voter_address}, lease},
            .cluster_trees = {root},
            .node_trees = node_trees};
  }

  void launch(const std::string& name, caf::actor_system& system,
              node_options options = {}) {
    // The default would terminate the test program.
    if (!options.on_lease_overrun)
      options.on_lease_overrun = [lines = log] { lines.add("overrun"); };
    nodes.insert_or_assign(
      name, require_value(node::start(system, make_config(name), types,
                                      std::move(options))));
  }

  /// Waits until all nodes have joined, and accept children.
  void await_all_joined() {
    for (auto& entry : nodes)
      REQUIRE_FALSE(entry.second.wait_until_joined(test_timeout));
    REQUIRE(wait_until([this] {
      return std::ranges::count(
               require_value(get_node("a").cluster_status()).nodes,
               node_state::up, &node_status::state)
             == std::ssize(nodes);
    }));
  }

  void start(const lines& names) {
    for (const auto& name : names)
      launch(name, get_system(name));
    await_all_joined();
  }

  /// Registers a type of `test_actor` that writes to `log`.
  void add_type(std::string name, actor_hooks hooks = {}) {
    types.add<test_actor>(std::move(name), this_child, log, std::move(hooks));
  }

  /// Returns the spec of a child that runs on any node except the leader.
  static child_spec make_remote_child(std::string name,
                                      std::string type = "worker") {
    return child_of_type(std::move(name), std::move(type)).require("home != a");
  }

  /// Waits until the leader reports the child `name` in `state`, and returns
  /// it.
  child_status await_state(std::string_view name, child_state state,
                           uint32_t min_generation = 0) {
    child_status last_status;
    bool has_reached_state = wait_until([&] {
      auto status = require_value(get_node("a").status());
      const auto* found = status.find(name);
      last_status = found != nullptr ? *found : child_status{};
      return found != nullptr && last_status.state == state
             && number(last_status.generation) >= min_generation;
    });
    if (!has_reached_state)
      FAIL("timed out waiting for " << name << " to be " << name_of(state)
                                    << "; it is " << name_of(last_status.state)
                                    << ": " << last_status.reason);
    return last_status;
  }

  /// Waits until `name` resolves on the node `via`, and returns its actor.
  caf::actor await_actor(const std::string& via, std::string_view name) {
    caf::expected<caf::actor> found = caf::actor{};
    REQUIRE(wait_until(
      [&] { return static_cast<bool>(found = get_node(via).lookup(name)); }));
    return *found;
  }
};

} // namespace swactor::test
