#include "simulation/engine/host_actor.hpp"

#include "simulation/engine/simulated_cluster.hpp"

namespace swactor::sim {

host_actor::host_actor(node_process& owner)
  : simulated_actor(owner),
    machine(*this, owner.guard, cluster_.timers,
            {.capabilities = owner.node.capabilities,
             .drain_deadline = cluster_.timers.lease},
            cluster_.tree_definitions) {}

void host_actor::receive(size_t sender_index, const std::string& bytes) {
  if (machine.on_frame(bytes, process_.now()))
    session_peer_ = sender_index;
}

time_point host_actor::advance() {
  machine.advance(process_.now());
  worker::node_lifecycle::host_progress progress{
    machine.get_instance_count(), is_leaving && machine.is_drained(),
    is_stopping_all && machine.has_stopped_all()};
  if (progress.is_drained || progress.has_stopped_all)
    process_.post(
      [this, progress] { process_.lifecycle.on_host_progress(progress); });
  // The lifecycle checks the lease after any message.
  if (std::exchange(has_new_exit_, false))
    process_.post([] {});
  return machine.get_next_deadline();
}

void host_actor::send(std::string bytes) {
  process_.links.transmit(session_peer_, channel::from_host, std::move(bytes));
}

void host_actor::log_warning(std::string_view text) {
  cluster_.trace(process_.get_name(), "warns: {}", text);
}

int64_t host_actor::get_used_slot_count() const {
  int64_t slot_count = 0;
  for (const auto& child : instances)
    if (const auto& resources_used = child.command.options.resources;
        child.is_alive && !resources_used.empty())
      slot_count += resources_used.at("slots");
  return slot_count;
}

duration host_actor::draw_delay() {
  return cluster_.rng.next_duration(
    cluster_.rng.next_chance(cluster_.fault_rates.slow_percent)
      ? cluster_.timers.lease / 2
      : 20ms);
}

void host_actor::schedule_step(simulated_instance& target, duration delay,
                               event_queue::action step) {
  cluster_.schedule_after(delay, [this, &target, step = std::move(step)] {
    dispatch([&target, step] {
      if (target.is_alive)
        step();
    });
  });
}

void host_actor::start_instance(uint32_t slot,
                                protocol::start_command command) {
  bool is_eager = command.options.failover == failover::eager;
  auto& created = instances.emplace_back(simulated_instance{
    &process_, std::move(command), slot,
    is_eager ? coordination::lease_id{} : process_.guard.get_lease_id(),
    cluster_.rng.next_chance(cluster_.fault_rates.stuck_percent)});
  slots_[slot] = &created;
  cluster_.trace(process_.get_name(), "starts {}", describe(created));
  cluster_.tree_invariants.on_instance_started(created);
  if (cluster_.rng.next_chance(cluster_.fault_rates.start_failure_percent))
    return schedule_exit(created, exit_kind::failure, draw_delay());
  schedule_step(created, draw_delay(),
                [this, &created] { complete_start(created); });
}

void host_actor::complete_start(simulated_instance& target) {
  machine.on_started(target.slot, {number(target.command.token), {}});
  target.is_ready = !target.command.options.ready_within;
  if (!target.is_ready)
    schedule_step(target, draw_delay(), [this, &target] {
      target.is_ready = true;
      machine.on_ready(target.slot);
    });
}

void host_actor::stop_instance(uint32_t slot, supervision::stop_mode mode) {
  auto& target = *slots_.at(slot);
  cluster_.trace(process_.get_name(), "stops {} {}", describe(target),
                 name_of(mode));
  if (mode == supervision::stop_mode::kill)
    return begin_stop(target, exit_kind::failure, {});
  cluster_.tree_invariants.on_stop_requested(target);
  begin_stop(target, exit_kind::lost, forever);
}

void host_actor::fence_instance(uint32_t slot, duration grace, std::string) {
  cluster_.trace(process_.get_name(), "fences {}", describe(*slots_.at(slot)));
  begin_stop(*slots_.at(slot), exit_kind::lost, grace);
}

void host_actor::begin_stop(simulated_instance& target, exit_kind kind,
                            duration grace) {
  const auto& options = target.command.options;
  target.scheduled_exit = target.scheduled_exit.value_or(kind);
  grace =
    std::min(grace, options.shutdown.value_or(child_options::default_shutdown));
  if (!target.ignores_kill)
    return schedule_exit(target, *target.scheduled_exit,
                         std::min(draw_delay(), grace));
  schedule_step(target, grace + options.stuck_after, [this, &target] {
    if (std::exchange(target.is_stuck, true))
      return;
    machine.on_stuck(target.slot);
    schedule_exit(target, *target.scheduled_exit,
                  cluster_.rng.next_duration(cluster_.timers.lease));
  });
}

void host_actor::fail_health_check(simulated_instance& target) {
  schedule_step(target, {}, [this, &target] {
    if (!target.is_ready || target.scheduled_exit)
      return;
    cluster_.record_event(process_.get_name(), "instance unhealthy");
    machine.on_unhealthy(target.slot);
    begin_stop(target, exit_kind::failure, draw_delay());
  });
}

void host_actor::schedule_exit(simulated_instance& target, exit_kind kind,
                               duration delay) {
  schedule_step(target, delay, [this, &target, kind] {
    auto outcome = target.scheduled_exit.value_or(kind);
    cluster_.trace(process_.get_name(), "observes the exit of {}: {}",
                   describe(target), name_of(outcome));
    target.is_alive = false;
    has_new_exit_ = true;
    cluster_.tree_invariants.on_instance_exited(target, outcome);
    machine.on_exited(target.slot, outcome, name_of(outcome));
  });
}

} // namespace swactor::sim
