#include "worker/node_lifecycle.hpp"

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"

#include <algorithm>
#include <format>

namespace swactor::worker {

namespace {

/// How long a node waits for the release of its lease and the transfer of its
/// leadership. After the timeout, the other nodes wait for the lease to expire,
/// and no state is lost.
constexpr duration handover_timeout = std::chrono::seconds{2};

bool have_same_voters(const coordination::cluster_view& left,
                      const coordination::cluster_view& right) {
  auto get_fields = [](const auto& voter) { return voter.fields(); };
  return std::ranges::equal(left.voters, right.voters, {}, get_fields,
                            get_fields);
}

} // namespace

node_lifecycle::node_lifecycle(node_effects& effects, lease_guard& lease,
                               settings config)
  : effects_(effects),
    lease_(lease),
    config_(std::move(config)),
    health_(effects, config_.timers) {}

void node_lifecycle::start(coordination::coordinator& coordinator,
                           time_point now) {
  coordinator_ = &coordinator;
  now_ = next_tick_ = leader_changed_at_ = now;
}

time_point node_lifecycle::advance(time_point now) {
  now_ = now;
  enforce_lease();
  if (auto tick = config_.timers.get_tick_interval(); now >= next_tick_) {
    // Timers fire slightly late, and that delay must not accumulate.
    next_tick_ = std::max(next_tick_, now - tick / 2) + tick;
    check_health();
    if (coordinator_ != nullptr)
      coordinator_->tick(now);
    is_view_stale_ = true;
  }
  if (is_view_stale_)
    refresh_view();
  advance_shutdown();
  return std::min(next_tick_, lease_.get_next_deadline());
}

void node_lifecycle::refresh_view() {
  is_view_stale_ = false;
  auto view = coordinator_ != nullptr ? coordinator_->get_view()
                                      : coordination::cluster_view{};
  if (!have_same_voters(view, view_))
    notify_leader(controller::voters_changed{view.voters});
  else if (view.leader == view_.leader
           && view.no_leader_reason == view_.no_leader_reason)
    return;
  view_ = std::move(view);
  effects_.publish_view(view_);
}

// -- the lease ----------------------------------------------------------------

void node_lifecycle::enforce_lease() {
  using kind = lease_guard::lease_action::kind;
  while (true) {
    auto [action, id] = lease_.take_action(now_);
    switch (action) {
      case kind::none:
        return;
      case kind::fence:
        effects_.fence_host(id);
        if (stage_ != stage::handing_over)
          log(log_level::warning, "the lease was not renewed in time; "
                                  "stopping the exclusive children");
        break;
      case kind::release:
        if (coordinator_ != nullptr)
          coordinator_->release_lease(id, now_);
        break;
      case kind::abort:
        has_overrun_ = true;
        log(log_level::error, "an exclusive child has outlasted the lease, "
                              "and may be started elsewhere");
        effects_.handle_lease_overrun();
        break;
    }
  }
}

void node_lifecycle::check_health() {
  health_.tick();
  auto problem = describe_health_error();
  if (problem == health_error_)
    return;
  health_error_ = std::move(problem);
  effects_.publish_health(health_error_);
  bool is_healthy = health_error_.empty();
  if (is_healthy)
    log(log_level::info, "all parts of the node respond again");
  else
    log(log_level::error,
        health_error_
          + (config_.is_single_node ? "" : "; not renewing the lease"));
  if (coordinator_ != nullptr && !config_.is_single_node)
    coordinator_->set_suspended(!is_healthy, now_);
}

std::string node_lifecycle::describe_health_error() const {
  if (auto stall = health_.describe_stall(); !stall.empty())
    return stall;
  // The leader waits for a report from each lease holder, which CAF carries.
  auto leader = peers_.find(view_.leader);
  if (leader == peers_.end() || leader->second.is_linked
      || now_ - leader->second.connected_at < config_.timers.lease)
    return {};
  return std::format("the node has no CAF connection to the leader {}",
                     quote(view_.leader));
}

// -- peers --------------------------------------------------------------------

void node_lifecycle::on_peer_connected(const coordination::member& peer,
                                       time_point now) {
  now_ = now;
  peers_[peer.name] = {peer, now};
  if (coordinator_ != nullptr)
    coordinator_->on_peer_connected(peer, now);
}

void node_lifecycle::on_peer_linked(const std::string& name) {
  auto& peer = peers_.at(name);
  peer.is_linked = true;
  if (!peer.is_suspected)
    notify_leader(controller::peer_reachable{peer.member});
}

void node_lifecycle::on_peer_suspected(const std::string& name,
                                       bool is_suspected) {
  auto& peer = peers_.at(name);
  peer.is_suspected = is_suspected;
  if (is_suspected)
    notify_leader(controller::peer_suspected{name});
  else if (peer.is_linked)
    notify_leader(controller::peer_reachable{peer.member});
}

void node_lifecycle::on_peer_disconnected(const std::string& name,
                                          time_point now) {
  now_ = now;
  peers_.erase(name);
  notify_leader(controller::peer_suspected{name});
  if (coordinator_ != nullptr)
    coordinator_->on_peer_disconnected(name, now);
}

// -- the coordinator ----------------------------------------------------------

void node_lifecycle::on_lease_granted(coordination::lease_id id,
                                      time_point end) {
  has_joined_ = true;
  lease_.grant(id, end, now_);
}

void node_lifecycle::on_lease_refused(coordination::lease_id id) {
  lease_.expire(id);
}

void node_lifecycle::on_leader_changed(const std::string& leader) {
  leader_changed_at_ = now_;
  is_view_stale_ = true;
  // The registry should know the leader before its first frame arrives, and an
  // observer must not call the coordinator's `get_view`.
  view_.leader = leader;
  view_.no_leader_reason =
    leader.empty() ? "the connection to the leader was lost" : "";
  effects_.publish_view(view_);
}

void node_lifecycle::log(log_level level, std::string_view text) {
  effects_.log(level, text);
}

void node_lifecycle::on_elected(coordination::leader_snapshot snapshot) {
  is_leader_ = is_view_stale_ = true;
  controller::election_result result{
    std::move(snapshot), {controller::voters_changed{view_.voters}}};
  for (const auto& [name, peer] : peers_)
    if (peer.is_linked && !peer.is_suspected)
      result.inputs.emplace_back(controller::peer_reachable{peer.member});
  effects_.start_leader(std::move(result));
}

void node_lifecycle::on_deposed() {
  if (std::exchange(is_leader_, false))
    effects_.stop_leader();
}

void node_lifecycle::on_lease_started(const coordination::lease& started) {
  notify_leader(controller::lease_started{started});
}

void node_lifecycle::on_lease_ended(coordination::lease_id id) {
  notify_leader(controller::lease_ended{id});
}

void node_lifecycle::on_committed() {
  notify_leader(controller::write_committed{});
}

void node_lifecycle::on_store_error_changed(const util::error& cause) {
  notify_leader(controller::store_error_changed{cause});
}

void node_lifecycle::notify_leader(controller::leader_input input) {
  if (is_leader_)
    effects_.notify_leader(std::move(input));
}

// -- shutdown -----------------------------------------------------------------

void node_lifecycle::leave(time_point now) {
  if (stage_ != stage::running)
    return;
  log(log_level::info, "draining");
  shutdown_deadline_ = util::add_saturating(now, config_.drain_deadline);
  stage_ = stage::draining;
  stage_deadline_ = get_forced_phase_time(4);
  effects_.drain_host();
}

void node_lifecycle::on_failure(const util::error& cause) {
  if (std::exchange(coordinator_, nullptr) == nullptr)
    return;
  // The process may end with its lease before anyone reads the failure.
  log(log_level::error, "stopping, since " + cause.message);
  effects_.report_failure(cause);
  on_deposed();
  on_leader_changed({});
  if (stage_ == stage::running) {
    stage_ = stage::draining;
    stage_deadline_ = now_;
    shutdown_deadline_ = util::add_saturating(now_, config_.drain_deadline);
  }
}

void node_lifecycle::on_host_progress(host_progress progress) {
  host_ = progress;
}

void node_lifecycle::on_component_exited(node_component part,
                                         std::string_view reason) {
  health_.set_ended(part);
  on_failure(util::error{errc::not_running, "the node's {} has ended: {}",
                         name_of(part), reason});
}

/// The last `min(drain_deadline / 5, 5s)` of a shutdown are its forced phase,
/// in which the node no longer waits for the leader.
time_point node_lifecycle::get_forced_phase_time(int quarters_left) const {
  auto length =
    std::min<duration>(config_.drain_deadline / 5, std::chrono::seconds{5});
  return shutdown_deadline_ == never
           ? never
           : shutdown_deadline_ - length * quarters_left / 4;
}

void node_lifecycle::advance_shutdown() {
  if (stage_ == stage::draining && is_drained()) {
    stage_ = stage::stopping_children;
    effects_.stop_all_children(get_forced_phase_time(2));
  }
  if (stage_ == stage::stopping_children
      && (host_.has_stopped_all
          || !health_.is_responsive(node_component::host))) {
    stage_ = stage::handing_over;
    stage_deadline_ =
      std::min(now_ + handover_timeout, get_forced_phase_time(1));
    effects_.stop_node_trees(supervision::stop_mode::graceful);
    if (coordinator_ != nullptr)
      coordinator_->leave(now_);
  }
  if (stage_ == stage::handing_over) {
    if (now_ >= get_forced_phase_time(2))
      effects_.stop_node_trees(supervision::stop_mode::kill);
    lease_.expire(lease_.get_lease_id());
    enforce_lease();
    if (has_left())
      stop_components();
  }
  if (stage_ == stage::stopping_parts) {
    if (health_.have_all_ended())
      stage_ = stage::finished;
    else if (auto stall = health_.describe_stall(); !stall.empty())
      report_stuck(stall);
  }
}

bool node_lifecycle::is_drained() const {
  bool has_no_leader =
    view_.leader.empty()
    && now_ - leader_changed_at_ > config_.timers.get_max_election_timeout();
  return host_.is_drained || has_no_leader || now_ >= stage_deadline_
         || !health_error_.empty();
}

bool node_lifecycle::has_left() const {
  // A stuck child must not outlive the lease, so the node stays until its end.
  if (lease_.get_lease_id() != coordination::lease_id{}
      && !config_.is_single_node && !has_overrun_)
    return false;
  if (effects_.get_node_trees_state() == node_trees_state::running)
    return false;
  return coordinator_ == nullptr || coordinator_->has_left()
         || now_ >= stage_deadline_;
}

void node_lifecycle::stop_components() {
  on_deposed();
  coordinator_ = nullptr;
  stage_ = stage::stopping_parts;
  for (auto part : all_node_components)
    if (!is_actor(part))
      health_.set_ended(part);
  effects_.stop_components();
  if (host_.instance_count > 0
      || effects_.get_node_trees_state() == node_trees_state::stuck)
    report_stuck("a child has not ended since it was killed");
}

void node_lifecycle::report_stuck(std::string_view text) {
  stage_ = stage::finished;
  effects_.report_failure(util::error{errc::stuck, text});
}

} // namespace swactor::worker
