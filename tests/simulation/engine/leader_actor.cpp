#include "simulation/engine/leader_actor.hpp"

#include "simulation/engine/simulated_cluster.hpp"
#include "util/codec.hpp"

#include <format>

namespace swactor::sim {

namespace {

bool is_start_event(event_kind kind) {
  using enum event_kind;
  return kind == started || kind == ready || kind == restarting
         || kind == moved;
}

} // namespace

void leader_actor::become_leader(controller::election_result result) {
  epoch = result.snapshot.epoch;
  controller::cluster_controller::settings config{
    process_.self, cluster_.timers, {get_builtin_strategies()}};
  if (cluster_.settings.is_single_node)
    config.single_node_trees = cluster_.tree_definitions;
  config.max_starts = cluster_.max_starts;
  config.seed = static_cast<uint32_t>(cluster_.rng.next());
  controller::cluster_controller::effects& actor_effects = *this;
  machine.emplace(actor_effects, std::move(config), std::move(result.snapshot),
                  process_.now());
  for (const auto& input : result.inputs)
    controller::apply_input(*machine, input, process_.now());
}

time_point leader_actor::advance() {
  if (!machine)
    return never;
  machine->advance(process_.now());
  if (std::exchange(needs_status_check_, false))
    cluster_.tree_invariants.on_leader_status(
      machine->get_status(process_.now()).trees);
  return machine->get_next_deadline();
}

void leader_actor::send(const std::string& node_name,
                        controller::session_kind session, std::string bytes) {
  process_.links.transmit(node_process::get_node_index(node_name),
                          session == controller::session_kind::host
                            ? channel::to_host
                            : channel::to_registry,
                          std::move(bytes));
}

void leader_actor::write(controller::store::change_list changes) {
  if (cluster_.is_traced())
    for (const auto& [key, value] : changes)
      cluster_.trace(
        process_.get_name(), "{}{} {}", value ? "writes " : "erases ", key,
        value && key.starts_with("child/")
          ? name_of(util::decode<controller::store::child_record>(*value)
                      .stored_state)
          : "");
  needs_status_check_ = true;
  process_.post(
    [this, write_epoch = epoch, changes = std::move(changes)]() mutable {
      if (auto* coordinator = process_.lifecycle.get_coordinator())
        coordinator->write(write_epoch, std::move(changes), process_.now());
    });
}

void leader_actor::on_event(const event& reported) {
  cluster_.trace(process_.get_name(), "reports {} {} {}", reported.child,
                 name_of(reported.kind), reported.reason);
  ++cluster_.event_counts[std::format("event: {}", name_of(reported.kind))];
  // The host rejects a start only if its resources have shrunk, which is not
  // simulated.
  if (reported.reason == "its node has too few resources")
    throw violation{"resources", "{} has too few resources for {}",
                    reported.node, reported.child};
  needs_status_check_ = needs_status_check_ || !is_start_event(reported.kind);
  cluster_.tree_invariants.on_event(epoch, reported);
}

} // namespace swactor::sim
