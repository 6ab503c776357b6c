#include "worker/host_state.hpp"

#include "coordination/ids.hpp"
#include "policy/constraint.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/overloaded.hpp"

#include <algorithm>

namespace swactor::worker {

host_state::host_state(effects& output, lease_guard& lease,
                       coordination::timing timers,
                       protocol::advertisement advertisement,
                       std::vector<protocol::tree_definition> trees)
  : effects_(output),
    lease_(lease),
    timers_(timers),
    advertisement_(std::move(advertisement)),
    trees_(std::move(trees)) {}

bool host_state::on_frame(std::string_view bytes, time_point now) {
  auto frame = util::decode<protocol::frame>(bytes);
  const auto& session = frame.session;
  // After a report in one epoch, the host ignores leaders of earlier epochs. A
  // new lease resets that rule, since only the granting leader and later ones
  // know the lease id.
  if (frame.is_session_start()
      && coordination::lease_id{session.serial} == lease_.get_lease_id()
      && (!channel_ || channel_->get_session_id().serial != session.serial
          || channel_->get_session_id().epoch < session.epoch))
    open_session(session, now);
  if (!channel_ || channel_->get_session_id() != session)
    return false;
  channel_->receive<protocol::host_command>(
    frame, now, [&](protocol::host_command& message) {
      std::visit(
        util::overloaded{
          [&](protocol::start_command& command) { handle_start(command, now); },
          [&](protocol::stop_command& command) { handle_stop(command); },
          [&](protocol::exit_ack& command) {
            unacknowledged_exits_.erase(command.token);
          },
          [&](protocol::drain_ack&) { is_awaiting_drain_ack_ = false; },
          [&](protocol::warning& warning) {
            if (logged_warnings_.insert(warning.text).second)
              effects_.log_warning(warning.text);
          },
        },
        message);
    });
  return true;
}

void host_state::open_session(const protocol::session_id& session,
                              time_point now) {
  channel_.emplace(session, 2 * timers_.get_tick_interval());
  advertisement_.rejects_starts =
    is_stopping_all_
    || !lease_.is_valid(coordination::lease_id{session.serial}, now);
  outbox_.clear();
  send_inventory(now);
}

void host_state::send_inventory(time_point now) {
  std::vector<protocol::host_report> message{
    protocol::inventory{{}, {}, {}, {}, true}};
  auto& batch = get<protocol::inventory>(message.front());
  auto push_if_full = [&] {
    if (batch.instances.size() + batch.exits.size() < protocol::max_batch_size)
      return;
    channel_->push(util::encode(message));
    batch.instances.clear();
    batch.exits.clear();
  };
  for (const auto& [token, slot] : slots_) {
    const auto& hosted = instances_[slot];
    batch.instances.emplace_back(hosted.report).history.uptime =
      now - std::min(hosted.running_since, now);
    push_if_full();
  }
  for (const auto& [token, exit] : unacknowledged_exits_) {
    batch.exits.push_back(exit);
    push_if_full();
  }
  batch.host_advertisement = advertisement_;
  batch.trees = trees_;
  batch.is_continued = false;
  channel_->push(util::encode(message));
}

void host_state::set_running(uint32_t slot) {
  auto& state = instances_[slot].report.state;
  if (state != child_state::starting)
    return;
  state = child_state::running;
  newly_running_.push_back(slot);
}

void host_state::handle_start(protocol::start_command& command,
                              time_point now) {
  coordination::lease_id lease{channel_->get_session_id().serial};
  bool is_exclusive = command.options.failover == failover::exclusive;
  // The leader tracks reservations, but may not know of reduced resources yet.
  if (!has_capacity(command.options.resources))
    return queue_report(
      protocol::exit_report{command.name, command.token, command.generation,
                            exit_kind::lost, "its node has too few resources"});
  if (advertisement_.rejects_starts || slots_.contains(command.token)
      || (is_exclusive && !lease_.try_add_child(lease, now))) {
    reject_new_children();
    return queue_report(
      protocol::exit_report{command.name, command.token, command.generation,
                            exit_kind::lost, "its node accepts no children"});
  }
  auto slot = slot_allocator_.allocate();
  if (slot == instances_.size())
    instances_.emplace_back();
  instances_[slot] = {{command.name, command.token, command.generation},
                      is_exclusive ? lease : coordination::lease_id{},
                      command.options.ready_within.has_value()};
  instances_[slot].report.resources = command.options.resources;
  instances_[slot].report.history = command.history;
  for (const auto& [name, amount] : command.options.resources)
    reserved_[name] += amount;
  slots_.emplace_hint(slots_.end(), command.token, slot);
  effects_.start_instance(slot, std::move(command));
}

void host_state::handle_stop(const protocol::stop_command& command) {
  // An unknown token means that the exit report is in flight.
  if (auto found = slots_.find(command.token); found != slots_.end()) {
    instances_[found->second].report.state = child_state::stopping;
    effects_.stop_instance(found->second, command.mode);
  }
}

void host_state::on_started(uint32_t slot, protocol::actor_endpoint endpoint) {
  auto& report = instances_[slot].report;
  report.endpoint = endpoint;
  if (!instances_[slot].needs_ready_signal)
    set_running(slot);
  queue_report(protocol::progress_report{
    report.token, protocol::progress_report::step::started,
    std::move(endpoint)});
}

void host_state::on_ready(uint32_t slot) {
  set_running(slot);
  queue_report(protocol::progress_report{
    instances_[slot].report.token, protocol::progress_report::step::ready});
}

void host_state::on_unhealthy(uint32_t slot) {
  auto& report = instances_[slot].report;
  report.state = child_state::stopping;
  queue_report(protocol::progress_report{
    report.token, protocol::progress_report::step::unhealthy});
}

void host_state::on_stuck(uint32_t slot) {
  auto& report = instances_[slot].report;
  report.state = child_state::stopping;
  stuck_count_ += std::exchange(report.is_stuck, true) ? 0 : 1;
  queue_report(protocol::progress_report{
    report.token, protocol::progress_report::step::stuck});
}

void host_state::on_exited(uint32_t slot, exit_kind kind,
                           std::string_view reason) {
  auto exited = std::exchange(instances_[slot], {});
  slot_allocator_.release(slot);
  slots_.erase(exited.report.token);
  stuck_count_ -= exited.report.is_stuck ? 1 : 0;
  for (const auto& [name, amount] : exited.report.resources)
    reserved_[name] -= amount;
  if (exited.lease != coordination::lease_id{})
    lease_.remove_child();
  protocol::exit_report exit{
    std::move(exited.report.name), exited.report.token,
    exited.report.generation,      kind,
    std::string{reason},           exited.report.history};
  // A lower bound, since the exit comes without the time.
  exit.history.uptime =
    last_advance_time_ - std::min(exited.running_since, last_advance_time_);
  // A later leader treats a child that no inventory lists as lost.
  if (kind != exit_kind::lost)
    unacknowledged_exits_.emplace(exit.token, exit);
  queue_report(std::move(exit));
}

void host_state::fence(coordination::lease_id id) {
  if (channel_
      && coordination::lease_id{channel_->get_session_id().serial} == id)
    reject_new_children();
  for (const auto& entry : slots_) {
    auto& hosted = instances_[entry.second];
    if (hosted.lease != id)
      continue;
    hosted.report.state = child_state::stopping;
    effects_.fence_instance(entry.second, timers_.get_fencing_margin() / 2,
                            "fenced: its node could not renew its lease");
  }
}

void host_state::drain() {
  if (std::exchange(advertisement_.is_draining, true))
    return;
  is_awaiting_drain_ack_ = !slots_.empty() && !advertisement_.rejects_starts;
  queue_report(advertisement_);
}

std::expected<void, util::error>
host_state::set_capabilities(label_map labels, resource_map resources) {
  for (const auto& [name, amount] : resources)
    if (amount < 0)
      return std::unexpected{util::error{
        errc::invalid_argument, "resource {} must not be negative, got {}",
        quote(name), amount}};
  for (const auto& [name, amount] : reserved_)
    if (auto capacity = policy::get_resource_amount(resources, name);
        amount > capacity)
      return std::unexpected{
        util::error{errc::refused,
                    "cannot reduce resource {} to {}: running children reserve "
                    "{}; drain the node first",
                    quote(name), capacity, amount}};
  advertisement_.capabilities.labels = std::move(labels);
  advertisement_.capabilities.resources = std::move(resources);
  queue_report(advertisement_);
  return {};
}

bool host_state::has_capacity(const resource_map& required) const {
  const auto& capacity = advertisement_.capabilities.resources;
  return std::ranges::all_of(required, [&](const auto& requirement) {
    const auto& [name, amount] = requirement;
    return amount <= policy::get_resource_amount(capacity, name)
                       - policy::get_resource_amount(reserved_, name);
  });
}

void host_state::stop_all(time_point deadline) {
  kill_deadline_ = std::min(kill_deadline_, deadline);
  is_stopping_all_ = true;
  reject_new_children();
}

void host_state::reject_new_children() {
  is_awaiting_drain_ack_ = false;
  if (!std::exchange(advertisement_.rejects_starts, true))
    queue_report(advertisement_);
}

void host_state::queue_report(protocol::host_report report) {
  if (channel_)
    outbox_.push_back(std::move(report));
}

void host_state::stop_newest_instance() {
  auto newest = std::find_if(slots_.rbegin(), slots_.rend(), [&](auto& entry) {
    return !instances_[entry.second].report.is_stuck;
  });
  if (newest != slots_.rend()
      && std::exchange(instances_[newest->second].report.state,
                       child_state::stopping)
           != child_state::stopping)
    effects_.fence_instance(newest->second, forever,
                            "its node is shutting down");
}

void host_state::advance(time_point now) {
  last_advance_time_ = now;
  for (auto slot : newly_running_)
    if (instances_[slot].report.state != child_state::starting)
      instances_[slot].running_since = now;
  newly_running_.clear();
  if (now >= kill_deadline_) {
    kill_deadline_ = never;
    for (const auto& entry : slots_) {
      instances_[entry.second].report.state = child_state::stopping;
      effects_.fence_instance(entry.second, {},
                              "killed at the drain_deadline of its node");
    }
  }
  if (is_stopping_all_)
    stop_newest_instance();
  if (!channel_)
    return;
  channel_->push_all(outbox_);
  // After the release of the lease, the leader has closed the session too.
  if (coordination::lease_id{channel_->get_session_id().serial}
        != lease_.get_lease_id()
      && now >= channel_->get_next_deadline())
    channel_.reset();
  else if (auto bytes = channel_->flush(now))
    effects_.send(std::move(*bytes));
}

} // namespace swactor::worker
