#include "simulation/engine/workload.hpp"
#include "util/codec.hpp"

#include <array>
#include <format>

namespace swactor::sim {

workload::workload(simulated_cluster& cluster)
  : cluster_(cluster),
    rng_(cluster.rng),
    are_child_commands_enabled_(rng_.next_chance(70)) {
  for (auto& node : cluster_.nodes) {
    if (rng_.next_chance(50))
      node.capabilities.labels["gpu"] = "yes";
    node.capabilities.resources["slots"] = rng_.pick_value({0, 1, 2, 3});
  }
  if (rng_.next_chance(15))
    cluster_.max_starts = rng_.pick_value({1U, 2U});
  cluster_.declare_tree(make_supervisor(2));
  if (rng_.next_chance(15))
    cluster_.declare_tree(make_supervisor(1));
}

supervisor_spec workload::make_supervisor(int max_depth) {
  auto name = std::format("s{}", supervisors_.size());
  supervisors_.push_back(name);
  supervisor_options options;
  options.intensity.restarts = rng_.pick_value({1U, 3U, 100U, 100U});
  if (rng_.next_chance(10)) {
    pools_.push_back(name);
    // With the default timeouts, a stuck member outlasts the recovery time.
    return supervisor_spec{name, options}.pool(
      child_of_type("model", "job")
        .restart(rng_.pick_value({permanent, temporary}))
        .shutdown(1s)
        .stuck_after(500ms));
  }
  options.strategy = rng_.pick_value<std::string_view>(
    {one_for_one, one_for_one, one_for_one, one_for_all, one_for_all,
     rest_for_one, rest_for_one, notify, "circuit_breaker",
     "restart_dependents"});
  if (options.strategy == "circuit_breaker")
    options.strategy_args = {{"cooldown", {"1s"}}};
  if (options.strategy == "restart_dependents")
    options.strategy_args = {{std::format("c{}", children_.size() + 1),
                              {std::format("c{}", children_.size())}}};
  if (rng_.next_chance(10))
    options.auto_shutdown = rng_.pick_value(
      {auto_shutdown::any_significant, auto_shutdown::all_significant});
  supervisor_spec result{name, options};
  for (auto remaining_count = 1 + rng_.next_below(max_depth + 2);
       remaining_count > 0; --remaining_count)
    result.child(make_child(options, max_depth - 1));
  return result;
}

child_spec workload::make_child(const supervisor_options& parent,
                                int max_depth) {
  child_options options;
  options.restart = rng_.pick_value(
    {permanent, permanent, permanent, transient, transient, temporary});
  options.significant = parent.auto_shutdown != auto_shutdown::never
                        && options.restart != permanent && rng_.next_chance(60);
  if (rng_.next_chance(20))
    options.max_restarts = rng_.pick_value({0U, 1U, 1U});
  if (rng_.next_chance(20))
    options.shutdown = 300ms;
  if (max_depth > 0 && rng_.next_chance(25))
    return {make_supervisor(max_depth), options};
  options.type = "job";
  options.shutdown = rng_.pick_value<duration>({100ms, 1s});
  options.stuck_after = 500ms;
  if (rng_.next_chance(20))
    options.ready_within = 1min;
  if (rng_.next_chance(15))
    options.requirements = {"gpu"};
  if (rng_.next_chance(30))
    options.resources["slots"] = rng_.pick_value({1, 1, 2});
  if (parent.strategy == one_for_one && rng_.next_chance(25))
    options.failover = failover::eager;
  return {children_.emplace_back(std::format("c{}", children_.size())),
          options};
}

void workload::run_random_operation() {
  auto& sender = rng_.pick_element(cluster_.nodes);
  if (sender.process == nullptr)
    return;
  if (!pools_.empty() && rng_.next_chance(25))
    return cluster_.submit_command(
      sender, protocol::add_request{rng_.pick_element(pools_),
                                    {protocol::flat_spec{}}});
  if (rng_.next_chance(20) && fail_limited_instance(*sender.process))
    return;
  auto choice = rng_.next_below(22);
  if (choice >= 20) {
    send_operator_command(sender);
  } else if (choice < 5) {
    exit_random_instance(*sender.process);
  } else if (choice < 12) {
    send_tree_command(sender);
  } else if (choice < 15) {
    cluster_.submit_command(
      sender, protocol::claim_request{std::format("name{}", rng_.next_below(2)),
                                      {++last_actor_id_, {}}});
  } else if (choice < 17) {
    if (rng_.next_chance(90))
      cluster_.submit_command(sender, protocol::sync_request{});
    else
      cluster_.submit_command(sender, protocol::status_request{});
  } else if (choice < 18) {
    cluster_.name_invariants.toggle_node_scoped_name(*sender.process);
  } else if (!cluster_.name_invariants.granted_claims.empty()) {
    cluster_.name_invariants.release_claim(
      rng_.pick_element(cluster_.name_invariants.granted_claims));
  }
}

void workload::send_operator_command(simulated_node& sender) {
  // An apply would restore removed children, which the checker does not model.
  if (are_child_commands_enabled_ || std::exchange(has_applied_, true)) {
    bool is_drain = rng_.pick_value({true, false});
    const auto& node = rng_.pick_element(cluster_.nodes).name;
    if (is_drain)
      return cluster_.submit_command(sender, protocol::drain_request{node});
    return cluster_.submit_command(sender, protocol::undrain_request{node});
  }
  auto trees = util::decode<std::vector<protocol::flat_spec>>(
    cluster_.tree_definitions[0].definition);
  for (auto& spec : trees)
    if (!spec.supervisor
        && tree_checker::is_persistent(
          cluster_.tree_invariants.children.at(spec.name))
        && rng_.next_chance(50))
      spec.options.args["version"] = {"2"};
  cluster_.submit_command(sender, protocol::apply_request{trees});
}

void workload::exit_random_instance(node_process& process) {
  std::vector<simulated_instance*> live_instances;
  for (auto& child : process.host.instances)
    if (child.is_alive)
      live_instances.push_back(&child);
  if (live_instances.empty())
    return;
  if (rng_.next_chance(15))
    return process.host.fail_health_check(*rng_.pick_element(live_instances));
  auto kind = rng_.next_chance(35) ? exit_kind::clean : exit_kind::failure;
  process.host.schedule_exit(*rng_.pick_element(live_instances), kind);
}

bool workload::fail_limited_instance(node_process& process) {
  auto& instances = process.host.instances;
  auto found =
    std::ranges::find_if(instances, [](const simulated_instance& child) {
      return child.is_alive && child.command.options.max_restarts > 0U;
    });
  if (found != instances.end())
    process.host.schedule_exit(*found, exit_kind::failure);
  return found != instances.end();
}

void workload::send_tree_command(simulated_node& sender) {
  constexpr size_t add_weight = 2;
  constexpr size_t child_command_count = 4;
  auto choice = rng_.next_below(add_weight + child_command_count);
  if (choice < add_weight) {
    auto parent = rng_.pick_element(supervisors_);
    auto spec = make_child(
      *cluster_.tree_invariants.children.at(parent).spec.supervisor, 1);
    cluster_.submit_command(
      sender, protocol::add_request{parent, protocol::flatten(spec)});
  } else if (are_child_commands_enabled_) {
    bool targets_supervisor = children_.empty() || rng_.next_chance(20);
    const auto& name =
      rng_.pick_element(targets_supervisor ? supervisors_ : children_);
    std::array<protocol::leader_command, child_command_count> commands{
      protocol::remove_request{name}, protocol::stop_request{name},
      protocol::start_request{name}, protocol::kill_request{name}};
    cluster_.submit_command(sender, commands.at(choice - add_weight));
  }
}

} // namespace swactor::sim
