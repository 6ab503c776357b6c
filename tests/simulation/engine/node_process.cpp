#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "simulation/engine/simulated_cluster.hpp"
#include "util/error.hpp"
#include "util/ids.hpp"

namespace swactor::sim {

namespace {

constexpr int64_t million = 1'000'000;

/// A drain, a restart and a rejoin must together fit within the recovery
/// timeout.
constexpr int drain_deadline_in_leases = 2;

/// Ensures that no two local clocks show the same time.
duration get_clock_offset(const simulated_node& node) {
  return 1h * (node.index + 1);
}

coordination::raft::raft_settings
make_raft_settings(const process_identity& identity) {
  auto settings = identity.cluster.settings;
  settings.self = identity.self;
  if (!identity.node.configured_voters.empty())
    settings.bootstrap_voters = identity.node.configured_voters;
  settings.wall_time_us = identity.cluster.get_wall_time_us();
  return settings;
}

} // namespace

node_process::node_process(simulated_cluster& cluster, simulated_node& node)
  : process_identity{
      cluster,
      node,
      {node.name, node.address, util::incarnation{cluster.rng.next()}}},
    simulated_actor(*this),
    guard(cluster.timers.get_fencing_margin(),
          [this](time_point deadline) { set_kill_deadline(deadline); }),
    coordinator(make_raft_settings(*this), node.disk, *this, lifecycle),
    links(*this, make_raft_settings(*this).bootstrap_voters) {}

// -- lifetime -----------------------------------------------------------------

void node_process::start() {
  lifecycle.start(coordinator, now());
  dispatch([] {});
}

void node_process::crash() {
  if (!is_alive())
    return;
  if (unsynced_) {
    cluster.record_event(get_name(), "crash with an unsynced write");
    auto records = unsynced_->encode_records();
    if (!unsynced_->replaces_log)
      node.disk.insert(
        node.disk.end(), records.begin(),
        records.begin()
          + ptrdiff_t(cluster.rng.next_below(records.size() + 1)));
    else if (cluster.rng.next_chance(50))
      node.disk = std::move(records);
  }
  terminate();
}

void node_process::terminate() {
  cluster.trace(get_name(), "exits");
  node.process = nullptr;
  for (auto& child : host.instances)
    child.is_alive = false;
  // The kernel closes the sockets, unless the whole machine has failed.
  if (cluster.rng.next_chance(70))
    links.notify_peers_of_exit();
  if (on_exit)
    on_exit();
}

void node_process::pause(duration pause_duration) {
  pause_end = std::max(pause_end, cluster.now() + pause_duration);
}

simulated_actor& node_process::get_part(worker::node_component part_id) {
  std::array<simulated_actor*, worker::all_node_components.size()> parts{
    &coordinator_actor, &host, &registry, &leader, &middleman,
    &handshake_thread};
  return *parts[std::to_underlying(part_id)];
}

void node_process::kill_part(worker::node_component part_id) {
  has_killed_part_ = true;
  get_part(part_id).stall_until(never);
  post([this, part_id] {
    lifecycle.on_component_exited(part_id, "an injected fault");
  });
}

void node_process::leave() {
  post([this] { lifecycle.leave(now()); });
}

// -- clock --------------------------------------------------------------------

time_point node_process::now() const {
  auto elapsed = cluster.now().time_since_epoch();
  return time_point{get_clock_offset(node) + elapsed
                    + elapsed * node.clock_drift_ppm / million};
}

time_point node_process::to_global_time(time_point local) const {
  auto remaining = local - now();
  return cluster.now() + remaining
         - remaining * node.clock_drift_ppm / (million + node.clock_drift_ppm)
         + 3ns;
}

bool node_process::is_alive() const {
  return node.process == this;
}

bool node_process::is_running() const {
  return is_alive() && cluster.now() >= pause_end;
}

time_point node_process::advance() {
  if (!is_alive())
    return never;
  auto deadline = lifecycle.advance(now());
  if (is_alive() && now() >= next_tick_) {
    next_tick_ = now() + cluster.timers.get_tick_interval();
    for (auto& other : cluster.nodes)
      if (&other != &node)
        links.poll_link(other);
  }
  return is_alive() ? std::min(next_tick_, deadline) : never;
}

// -- lease --------------------------------------------------------------------

coordination::lease_id node_process::get_valid_lease() const {
  auto id = lifecycle.granted_id;
  return is_alive() && now() < lifecycle.granted_until
             && guard.get_lease_id() == id
           ? id
           : coordination::lease_id{};
}

coordination::lease_id node_process::get_unfenced_lease() const {
  auto id = get_valid_lease();
  // A call of `is_valid` past this deadline would change the guard.
  return now() < guard.get_next_deadline() && guard.is_valid(id, now())
           ? id
           : coordination::lease_id{};
}

void node_process::set_kill_deadline(time_point deadline) {
  kill_deadline_ = deadline;
  if (deadline == never)
    return;
  cluster.schedule_at(to_global_time(deadline), [this, deadline] {
    if (!is_alive() || kill_deadline_ != deadline)
      return;
    cluster.record_event(get_name(), "process killed by its lease timer");
    crash();
  });
}

checked_lifecycle::checked_lifecycle(node_process& owner,
                                     worker::node_effects& effects)
  : node_lifecycle(effects, owner.guard,
                   {owner.get_name(), owner.cluster.timers,
                    owner.cluster.timers.lease * drain_deadline_in_leases,
                    owner.cluster.settings.is_single_node}),
    process_(owner) {}

void checked_lifecycle::on_lease_granted(coordination::lease_id id,
                                         time_point end) {
  if (std::exchange(granted_id, id) != id)
    process_.cluster.trace(process_.get_name(), "holds lease {}",
                           number(id) % million);
  granted_until = end;
  node_lifecycle::on_lease_granted(id, end);
}

void checked_lifecycle::on_lease_refused(coordination::lease_id id) {
  process_.cluster.record_event(process_.get_name(), "renewal refused");
  node_lifecycle::on_lease_refused(id);
}

void checked_lifecycle::on_lease_ended(coordination::lease_id id) {
  auto& cluster = process_.cluster;
  cluster.trace(process_.get_name(), "ends lease {}", number(id) % million);
  ++cluster.event_counts["lease ended"];
  for (const auto& other : cluster.nodes)
    if (other.process != nullptr && other.process->get_valid_lease() == id)
      throw violation{"at most one",
                      "{} still holds a lease that the leader has ended",
                      other.name};
  node_lifecycle::on_lease_ended(id);
}

// -- coordinator --------------------------------------------------------------

void node_process::send(const std::string& peer_name, std::string bytes) {
  links.transmit(get_node_index(peer_name), channel::coordination,
                 std::move(bytes));
}

void node_process::persist(coordination::raft::disk_write change) {
  if (change.keeps_backup) {
    cluster.record_event(get_name(), "log kept as a backup");
    cluster.cluster_invariants.check_discarded_log(*this);
  }
  unsynced_ = std::move(change);
  auto is_slow = cluster.rng.next_chance(cluster.fault_rates.slow_percent / 4);
  auto max_delay =
    is_slow ? cluster.timers.lease / 4 : cluster.fault_rates.disk_delay;
  cluster.schedule_after(cluster.rng.next_duration(max_delay), [this] {
    dispatch([this] {
      auto write = std::move(*unsynced_);
      unsynced_.reset();
      if (write.replaces_log && !std::exchange(node.disk, {}).empty())
        ++cluster.event_counts["log replaced"];
      std::ranges::move(write.encode_records(), std::back_inserter(node.disk));
      coordinator.on_persisted(now());
    });
  });
}

void node_process::run_in_background(std::function<void()> work,
                                     std::function<void(time_point)> done) {
  work();
  if (!done)
    return;
  auto is_slow = cluster.rng.next_chance(cluster.fault_rates.slow_percent);
  auto max_delay =
    is_slow ? cluster.timers.lease / 2 : cluster.fault_rates.disk_delay;
  cluster.schedule_after(cluster.rng.next_duration(max_delay),
                         [this, done = std::move(done)] {
                           dispatch([this, done] {
                             if (lifecycle.get_coordinator() != nullptr)
                               done(now());
                           });
                         });
}

// -- lifecycle effects --------------------------------------------------------

void node_process::fence_host(coordination::lease_id id) {
  cluster.record_event(get_name(), "lease fenced");
  host.post([this, id] { host.machine.fence(id); });
}

void node_process::drain_host() {
  host.post([this] {
    host.is_leaving = true;
    host.machine.drain();
  });
}

void node_process::stop_all_children(time_point deadline) {
  host.post([this, deadline] {
    host.is_leaving = host.is_stopping_all = true;
    host.machine.stop_all(deadline);
  });
}

worker::node_trees_state node_process::get_node_trees_state() const {
  return worker::node_trees_state::stopped;
}

void node_process::handle_lease_overrun() {
  cluster.record_event(get_name(), "process ended with its lease");
  crash();
}

void node_process::start_leader(controller::election_result result) {
  if (!cluster.cluster_invariants.accept_leader(*this))
    return cluster.record_event(get_name(), "elected in a second cluster");
  cluster.record_event(get_name(), "elected");
  cluster.tree_invariants.on_elected(result.snapshot.epoch);
  leader.post([this, result = std::move(result)]() mutable {
    leader.become_leader(std::move(result));
  });
}

void node_process::notify_leader(controller::leader_input input) {
  leader.post_if_leader([this, input = std::move(input)](auto& machine) {
    controller::apply_input(machine, input, now());
  });
}

void node_process::stop_leader() {
  cluster.record_event(get_name(), "deposed");
  leader.post([this] { leader.machine.reset(); });
}

void node_process::publish_view(const coordination::cluster_view& view) {
  cluster.trace(get_name(), "follows '{}' {}", view.leader,
                view.no_leader_reason);
  registry.post(
    [this, leader_name = view.leader, problem = view.no_leader_reason] {
      registry.machine.set_leader(leader_name, problem, now());
    });
}

worker::activity_sample
node_process::sample_activity(worker::node_component part_id) {
  return {.progress_count = get_part(part_id).get_progress_count()};
}

void node_process::probe(worker::node_component part_id) {
  get_part(part_id).dispatch([] {});
}

void node_process::publish_health(const std::string& problem) {
  if (!problem.empty())
    cluster.record_event(get_name(), "renewals suspended");
}

void node_process::log(log_level, std::string_view text) {
  cluster.trace(get_name(), "logs: {}", text);
}

void node_process::report_failure(const util::error& cause) {
  if (!has_killed_part_ && cause.code != errc::stuck)
    throw violation{"at least one", "{} failed: {}", get_name(), cause.message};
}

void node_process::stop_components() {
  if (!is_alive())
    return;
  cluster.record_event(get_name(), coordinator.has_left()
                                     ? "left cleanly"
                                     : "left at the deadline");
  registry.machine.close();
  crash();
}

} // namespace swactor::sim
