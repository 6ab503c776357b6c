#include "simulation/engine/simulated_cluster.hpp"
#include "coordination/ids.hpp"
#include "util/codec.hpp"

#include <algorithm>
#include <format>
#include <ostream>

namespace swactor::sim {

const strategies& get_builtin_strategies() {
  static const strategies built_in;
  return built_in;
}

simulated_cluster::simulated_cluster(uint64_t seed, size_t voter_count,
                                     size_t non_voter_count,
                                     std::ostream* trace)
  : rng(seed), trace_(trace) {
  settings.cluster_name = "sim";
  settings.seed = seed;
  static const capabilities default_capabilities{
    {}, {}, {"job"}, get_builtin_strategies().names()};
  for (size_t i = 0; i < voter_count + non_voter_count; ++i) {
    address listen_address{"127.0.0.1", static_cast<uint16_t>(4201 + i)};
    nodes.push_back(
      {i, {static_cast<char>('a' + i)}, listen_address, default_capabilities});
    if (i < voter_count)
      settings.bootstrap_voters.push_back(listen_address);
  }
}

void simulated_cluster::declare_tree(const supervisor_spec& root) {
  auto flat_specs = protocol::flatten(root);
  tree_invariants.declare_tree(flat_specs);
  tree_definitions.push_back({root.name(), util::encode(flat_specs)});
}

void simulated_cluster::start_node(simulated_node& node) {
  trace(node.name, "starts");
  if (settings.is_single_node)
    tree_invariants.on_config_reloaded();
  node.process = &processes.emplace_back(*this, node);
  node.process->start();
}

void simulated_cluster::submit_command(
  simulated_node& sender, protocol::leader_command request,
  worker::registry_replica::callback on_result) {
  auto& requester = *sender.process;
  auto [verb, name] = std::visit(
    []<class Request>(const Request& body) {
      return std::pair{Request::verb, std::string{protocol::get_target(body)}};
    },
    request);
  std::string_view root_name;
  if (const auto* add = std::get_if<protocol::add_request>(&request))
    root_name = add->spec.front().name;
  else if (const auto* apply = std::get_if<protocol::apply_request>(&request))
    root_name = apply->roots.front().name;
  trace(sender.name, "requests: {} {} {}", verb, name, root_name);
  bool is_drain = holds_alternative<protocol::drain_request>(request);
  auto target = std::ranges::find(nodes, name, &simulated_node::name);
  if (target != nodes.end()) {
    target->is_drain_requested = target->is_drain_requested || is_drain;
    target->is_undrain_requested =
      target->is_undrain_requested
      || holds_alternative<protocol::undrain_request>(request);
  }
  auto tree_callback = tree_invariants.on_request(request);
  auto name_callback = name_invariants.on_request(requester, request);
  ++requester.registry.pending_request_count;
  requester.registry.execute(
    std::move(request), [=, this, &requester](protocol::command_result result) {
      auto error = get_error(result);
      trace(requester.get_name(), "receives response: {} {}: {}", verb, name,
            error ? error.message : "done");
      --requester.registry.pending_request_count;
      if (is_drain && !error)
        target->is_drain_acknowledged = true;
      ++event_counts[std::format("response: {}", name_of(error.code))];
      for (const auto* callback : {&tree_callback, &name_callback, &on_result})
        if (*callback)
          (*callback)(protocol::command_result{result});
    });
}

void simulated_cluster::partition_pair(simulated_node& first,
                                       simulated_node& second) {
  trace(first.name, "is partitioned from {}", second.name);
  first.blocked_destinations.set(second.index);
  second.blocked_destinations.set(first.index);
}

void simulated_cluster::isolate_node(simulated_node& isolated) {
  for (auto& other : nodes)
    if (&other != &isolated)
      partition_pair(isolated, other);
}

void simulated_cluster::heal_partitions() {
  trace("*", "all partitions are healed");
  for (auto& node : nodes)
    node.blocked_destinations.reset();
}

node_process* simulated_cluster::find_leader() {
  node_process* newest = nullptr;
  for (auto& node : nodes)
    if (node.process != nullptr && node.process->leader.machine
        && (newest == nullptr
            || node.process->leader.epoch > newest->leader.epoch))
      newest = node.process;
  return newest;
}

bool simulated_cluster::is_draining(const simulated_node& node) {
  auto statuses =
    find_leader()->leader.machine->get_status(find_leader()->now()).nodes;
  return std::ranges::any_of(statuses, [&node](const node_status& entry) {
    return entry.name == node.name && entry.state == node_state::draining;
  });
}

std::optional<violation> simulated_cluster::find_violation() {
  auto* leader = find_leader();
  if (leader == nullptr || !leader->leader.machine->has_resumed())
    return violation{"at least one", "no leader has resumed the trees"};
  if (auto found = cluster_invariants.find_violation())
    return found;
  auto status = leader->leader.machine->get_status(leader->now());
  for (auto& node : nodes) {
    if (node.process == nullptr)
      continue;
    auto reported =
      std::ranges::find(status.nodes, node.name, &node_status::name);
    if (reported == status.nodes.end() || reported->state == node_state::down
        || node.process->get_unfenced_lease() == coordination::lease_id{})
      return violation{"at least one", "{} has not rejoined", node.name};
    bool is_reported_draining = reported->state == node_state::draining;
    if (is_reported_draining
          ? !node.is_drain_requested
          : node.is_drain_acknowledged && !node.is_undrain_requested)
      return violation{"durability", "{} is {}", node.name,
                       name_of(reported->state)};
    if (is_reported_draining
        && node.process->host.machine.get_instance_count() > 0)
      return violation{"drain", "{} still has children", node.name};
    auto reserved_slot_count =
      reported->reserved.empty() ? 0 : reported->reserved.begin()->second;
    if (reserved_slot_count != node.process->host.get_used_slot_count())
      return violation{
        "resources",
        "the leader reserves {} slots on {}, but its instances use {}",
        reserved_slot_count, node.name,
        node.process->host.get_used_slot_count()};
    if (node.process->registry.pending_request_count > 0)
      return violation{"responses", "{} has {} requests without a response",
                       node.name, node.process->registry.pending_request_count};
  }
  if (auto found = tree_invariants.find_violation(status.trees))
    return found;
  return name_invariants.find_violation(status.trees);
}

void simulated_cluster::wait_for_convergence(duration timeout) {
  auto deadline = now() + timeout;
  for (int passed_check_count = 0; passed_check_count < 2;) {
    run_for(timers.lease / 4);
    auto found = find_violation();
    passed_check_count = found ? 0 : passed_check_count + 1;
    if (found)
      trace("*", "not converged: {}", found->what());
    if (found
        && now() > std::max(deadline,
                            tree_invariants.get_last_retry_time() + timeout))
      throw violation{*found};
  }
}

void simulated_cluster::record_event(std::string_view source,
                                     std::string_view description) {
  trace(source, "{}", description);
  ++event_counts[std::string{description}];
}

void simulated_cluster::write_line(std::string_view source,
                                   std::string_view text) {
  auto elapsed_us = now().time_since_epoch() / 1us;
  std::println(*trace_, "{:3}.{:06} {} {}", elapsed_us / 1'000'000,
               elapsed_us % 1'000'000, source, text);
}

} // namespace swactor::sim
