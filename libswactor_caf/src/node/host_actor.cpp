#include "node/host_actor.hpp"

#include "caf_compat/core.hpp"
#include "coordination/ids.hpp"
#include "node/coordination_inbox.hpp"
#include "node/registry_inbox.hpp"
#include "util/error.hpp"

namespace swactor::node_impl {

namespace {

protocol::advertisement make_advertisement(const node_context& node) {
  const auto& types = node.env->factories;
  return {.capabilities = {node.config.labels, node.config.resources,
                           types.types(), types.strategies().names()},
          .drain_deadline = node.config.drain_deadline};
}

} // namespace

host_actor::host_actor(caf::actor_config& config,
                       std::shared_ptr<node_context> context)
  : node_actor(config, std::move(context), worker::node_component::host),
    state_(*this, node->lease, node->timers, make_advertisement(*node),
           node->tree_definitions) {
  runner_.emplace(*this, static_cast<listener&>(*this), node->env);
}

void host_actor::fence(coordination::lease_id id) {
  now_ = boot_clock::now();
  state_.fence(id);
}

void host_actor::set_capabilities(label_map labels, resource_map resources,
                                  std::shared_ptr<result_promise> result) {
  result->set_value(
    state_.set_capabilities(std::move(labels), std::move(resources)));
}

void host_actor::drain() {
  is_leaving_ = true;
  state_.drain();
}

void host_actor::stop_all_children(time_point deadline) {
  is_leaving_ = true;
  is_stopping_all_ = true;
  state_.stop_all(deadline);
}

void host_actor::shut_down() {
  is_shutting_down_ = true;
  stop_all_children(never);
}

void host_actor::on_packet(const std::string& sender_name, topic packet_topic,
                           const std::string& bytes, time_point now) {
  now_ = now;
  if (packet_topic == topic::host && state_.on_frame(bytes, now))
    leader_ = get_sender_endpoint(sender_name);
  // Reports on several commands are cheaper in a batch than inline.
  if (auto count = std::exchange(command_count_, 0); count > 0)
    set_spin_wait(count == 1 ? get_peer_locality(sender_name)
                             : peer_locality::none);
}

time_point host_actor::advance_state(time_point now) {
  now_ = now;
  auto previous_count = state_.get_instance_count();
  runner_->poll(now);
  state_.advance(now);
  auto instance_count = state_.get_instance_count();
  bool is_drained = is_leaving_ && state_.is_drained();
  bool has_stopped_all = is_stopping_all_ && state_.has_stopped_all();
  set_child_count(instance_count);
  // An expired lease is released as soon as its last child has exited.
  if (is_drained || has_stopped_all
      || (instance_count < previous_count
          && !node->lease.is_valid(node->lease.get_lease_id(), now)))
    node->post(&coordination_inbox::on_host_progress,
               {instance_count, is_drained, has_stopped_all});
  if (is_shutting_down_ && instance_count == 0) {
    runner_.reset();
    leader_ = {};
    quit_actor();
    return never;
  }
  return std::min(runner_->get_next_deadline(), state_.get_next_deadline());
}

void host_actor::send(std::string bytes) {
  send_packet(leader_, topic::host, std::move(bytes));
}

void host_actor::start_instance(uint32_t slot,
                                protocol::start_command command) {
  ++command_count_;
  runner_->start(slot, {std::move(command.name), std::move(command.options)},
                 command.token, command.generation, now_);
}

void host_actor::stop_instance(uint32_t slot, supervision::stop_mode mode) {
  ++command_count_;
  runner_->stop(slot, mode, now_);
}

void host_actor::fence_instance(uint32_t slot, duration grace,
                                std::string reason) {
  runner_->fence(slot, grace, std::move(reason), now_);
}

void host_actor::log_warning(std::string_view text) {
  node->log(log_level::warning, "{}", text);
}

bool host_actor::defer_until_names_synced(uint32_t slot, fencing_token token) {
  node->post(&registry_inbox::sync_names, {handle{ctrl()}, this}, slot, token);
  return true;
}

void host_actor::on_names_synced(uint32_t slot, fencing_token token) {
  if (runner_)
    runner_->launch_deferred_instance(slot, token);
}

void host_actor::on_started(uint32_t slot, fencing_token) {
  protocol::actor_endpoint endpoint;
  if (const auto& actor = runner_->get_actor(slot))
    endpoint = {caf_compat::expose_actor(actor), *runner_->get_interface(slot)};
  state_.on_started(slot, std::move(endpoint));
}

void host_actor::on_ready(uint32_t slot, fencing_token) {
  state_.on_ready(slot);
}

void host_actor::on_unhealthy(uint32_t slot, fencing_token) {
  state_.on_unhealthy(slot);
}

void host_actor::on_stuck(uint32_t slot, fencing_token) {
  state_.on_stuck(slot);
}

void host_actor::on_exited(uint32_t slot, fencing_token, exit_kind kind,
                           std::string_view reason) {
  state_.on_exited(slot, kind, reason);
}

} // namespace swactor::node_impl
