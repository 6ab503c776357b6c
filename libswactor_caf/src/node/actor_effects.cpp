#include "node/actor_effects.hpp"

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "node/actor_startup.hpp"
#include "node/host_inbox.hpp"
#include "node/leader_inbox.hpp"
#include "node/link_inbox.hpp"
#include "node/registry_inbox.hpp"
#include "util/error.hpp"

#include <caf/system_messages.hpp>

#include <sysexits.h>

namespace swactor::node_impl {

using worker::node_component;

actor_effects::actor_effects(node_context& node, transport& node_transport)
  : node_(node), transport_(node_transport) {
  constexpr size_t max_pending_calls = 16;
  if (node.options.on_lease_overrun)
    callback_thread_.emplace(max_pending_calls);
}

void actor_effects::fence_host(coordination::lease_id id) {
  node_.post(&host_inbox::fence, id);
}

void actor_effects::drain_host() {
  node_.post(&host_inbox::drain);
}

void actor_effects::stop_all_children(time_point deadline) {
  node_.post(&host_inbox::stop_all_children, deadline);
}

void actor_effects::stop_node_trees(supervision::stop_mode mode) {
  auto reason = mode == supervision::stop_mode::kill
                  ? caf::exit_reason::kill
                  : caf::exit_reason::user_shutdown;
  caf_compat::send(nullptr, node_.actors.get_node_supervisor(),
                   caf::make_message(caf::exit_msg{nullptr, reason}));
}

worker::node_trees_state actor_effects::get_node_trees_state() const {
  using enum worker::node_trees_state;
  auto trees = node_.node_trees_lifecycle->wait({}, [](auto&) { return true; });
  if (node_.config.node_trees.empty() || trees.has_ended)
    return stopped;
  return trees.is_stuck ? stuck : running;
}

void actor_effects::handle_lease_overrun() {
  if (callback_thread_) {
    callback_thread_->try_post(node_.options.on_lease_overrun);
    return;
  }
  if (node_.log_queue)
    node_.log_queue->flush(node_.lease.get_abort_margin() / 2);
  std::_Exit(EX_SOFTWARE);
}

void actor_effects::wait_for_callback() const {
  if (callback_thread_)
    callback_thread_->wait_until_idle(util::log_queue::flush_timeout);
}

void actor_effects::start_leader(controller::election_result result) {
  node_.post(&leader_inbox::start_epoch, std::move(result));
}

void actor_effects::notify_leader(controller::leader_input input) {
  node_.post(&leader_inbox::on_input, std::move(input));
}

void actor_effects::stop_leader() {
  node_.post(&leader_inbox::end_epoch);
}

void actor_effects::publish_view(const coordination::cluster_view& view) {
  node_.health.set_view(view);
  node_.post(&registry_inbox::set_leader, view.leader, view.no_leader_reason);
}

worker::activity_sample
actor_effects::sample_activity(worker::node_component part) {
  const auto& activity = node_.health.get_activity(part);
  return {activity.get_progress_count(), activity.get_cpu_time(),
          activity.get_cpu_allowance()};
}

void actor_effects::probe(worker::node_component part) {
  auto wake = [](const handle& actor) {
    runtime::state_machine_actor::post(actor, [] {});
  };
  switch (part) {
    case node_component::link:
      return wake(node_.actors.get_handle<link_inbox>());
    case node_component::host:
      return wake(node_.actors.get_handle<host_inbox>());
    case node_component::registry:
      return wake(node_.actors.get_handle<registry_inbox>());
    case node_component::leader:
      return wake(node_.actors.get_handle<leader_inbox>());
    case node_component::middleman:
      // A post to the middleman can block, so the link actor makes it.
      return node_.post(&link_inbox::probe_middleman);
    case node_component::handshake_thread:
      return transport_.probe_handshake_thread();
  }
}

void actor_effects::publish_health(const std::string& problem) {
  node_.health.set_stall_description(problem);
}

void actor_effects::log(log_level level, std::string_view text) {
  node_.log(level, "{}", text);
}

void actor_effects::report_failure(const util::error& cause) {
  node_.shutdown.start_timer();
  node_.lifecycle.update([&cause](auto& progress) {
    progress.failure = cause;
    progress.is_stuck = progress.is_stuck || cause.code == errc::stuck;
  });
}

void actor_effects::stop_components() {
  transport_.close();
  node_.log(log_level::info, "stopped");
  stop_actors(node_);
}

} // namespace swactor::node_impl
