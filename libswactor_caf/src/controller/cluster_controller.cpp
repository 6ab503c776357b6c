#include "controller/cluster_controller.hpp"

#include "controller/single_node_store.hpp"
#include "util/codec.hpp"
#include "util/overloaded.hpp"

#include <algorithm>
#include <ranges>

namespace swactor::controller {

namespace {

/// Buffers a batch of an inventory. Returns true at the last batch, which then
/// holds the instances and exits of all batches.
bool assemble_inventory(host_session& session, protocol::inventory& batch,
                        time_point now) {
  session.first_inventory_time = std::min(session.first_inventory_time, now);
  auto& partial = session.partial_inventory;
  partial.instances.append_range(std::views::as_rvalue(batch.instances));
  partial.exits.append_range(std::views::as_rvalue(batch.exits));
  if (batch.is_continued)
    return false;
  batch.instances = std::exchange(partial.instances, {});
  batch.exits = std::exchange(partial.exits, {});
  return true;
}

} // namespace

cluster_controller::cluster_controller(effects& output, settings config,
                                       coordination::leader_snapshot snapshot,
                                       time_point now)
  : context_{output, std::move(config), snapshot.epoch, now} {
  auto stored = store::read_contents(std::exchange(snapshot.store, {}));
  if (const auto& file_trees = context_.config.single_node_trees)
    commits_.get_staged_changes() =
      store::reconcile_with_file(stored, *file_trees);
  nodes_.restore(stored);
  tokens_.restore(stored, snapshot.min_token);
  revocations_.restore(stored);
  drains_.restore(stored);
  definitions_.restore(stored);
  reconciler_.restore(stored);
  for (const auto& lease : snapshot.leases)
    on_lease_started(lease);
  on_node_reachable(context_.config.self);
}

// -- membership ---------------------------------------------------------------

void cluster_controller::on_node_reachable(const coordination::member& member) {
  placer_.erase_expired_nodes();
  auto& node = nodes_.get_or_create_entry(member.name);
  names_.on_session_opened(node, member.incarnation);
  nodes_.mark_reachable(node, member, commits_.get_staged_changes());
  revocations_.send_revocations(node);
  on_node_changed(node);
}

void cluster_controller::on_node_suspected(const std::string& name,
                                           time_point now) {
  context_.now = now;
  auto* node = nodes_.find_entry(name);
  if (node == nullptr || !node->is_reachable)
    return;
  nodes_.mark_suspected(*node);
  on_node_changed(*node);
  reconciler_.on_node_suspected(*node);
}

void cluster_controller::on_lease_started(const coordination::lease& lease) {
  on_node_changed(nodes_.start_lease(lease, commits_.get_staged_changes()));
}

void cluster_controller::on_lease_ended(coordination::lease_id id,
                                        time_point now) {
  context_.now = now;
  for (auto& node : nodes_.get_entries()) {
    if (!node.lease || node.lease->id != id)
      continue;
    node.lease.reset();
    node.advertisement.reset();
    on_node_changed(node);
    reconciler_.on_lease_ended(node);
    // The host's commands and reports are valid only under that lease.
    node.host = {};
    takeover::take_deferred_reports(node);
  }
}

void cluster_controller::on_node_changed(node_entry& node) {
  if (node.is_down())
    names_.erase_node_names(node);
  placer_.update_availability(node, drains_.is_draining(node));
}

// -- messages -----------------------------------------------------------------

void cluster_controller::on_frame(const std::string& sender, session_kind kind,
                                  std::string_view bytes, time_point now) {
  context_.now = now;
  auto* node = nodes_.find_entry(sender);
  if (node == nullptr)
    return;
  auto frame = util::decode<protocol::frame>(bytes);
  if (kind == session_kind::host && node->host.channel)
    node->host.channel->receive<protocol::host_report>(
      frame, now, [&](auto& report) { on_host_report(*node, report); });
  else if (kind == session_kind::registry && node->registry.channel)
    node->registry.channel->receive<protocol::registry_to_leader_message>(
      frame, now, [&](auto& message) { on_registry_message(*node, message); });
}

void cluster_controller::on_host_report(node_entry& node,
                                        protocol::host_report& report) {
  auto* batch = get_if<protocol::inventory>(&report);
  if (batch != nullptr && !assemble_inventory(node.host, *batch, context_.now))
    return;
  if (!context_.has_resumed) {
    if (batch != nullptr)
      on_advertisement(node, batch->host_advertisement);
    return takeover::defer_report(node, std::move(report));
  }
  std::visit(
    util::overloaded{
      [&](protocol::progress_report& progress) {
        reconciler_.on_progress(node, progress);
      },
      [&](protocol::exit_report& exit) { reconciler_.on_exit(node, exit); },
      [&](protocol::advertisement& advertisement) {
        on_advertisement(node, std::move(advertisement));
      },
      [&](protocol::inventory& inventory) { on_inventory(node, inventory); },
    },
    report);
}

void cluster_controller::on_inventory(node_entry& node,
                                      protocol::inventory& inventory) {
  nodes_.record_node(node, &inventory.host_advertisement.capabilities,
                     commits_.get_staged_changes());
  reconciler_.on_inventory(node, inventory);
  on_advertisement(node, std::move(inventory.host_advertisement));
  for (const auto& tree : inventory.trees)
    definitions_.on_tree_offered(node, tree);
}

void cluster_controller::on_advertisement(
  node_entry& node, protocol::advertisement advertisement) {
  node.capabilities = advertisement.capabilities;
  node.advertisement = std::move(advertisement);
  drain_controller::on_advertisement(node);
  on_node_changed(node);
  if (!context_.has_resumed)
    return;
  if (node.advertisement->is_draining && context_.is_single_node()) {
    context_.is_stopping = true;
    trees_.shut_down(supervision::stop_mode::graceful, context_.now);
  } else if (drains_.is_draining(node)) {
    drains_.evict_children(node);
  }
}

void cluster_controller::on_registry_message(
  node_entry& node, protocol::registry_to_leader_message& message) {
  std::visit(
    util::overloaded{
      [&](protocol::names_update& update) {
        if (!context_.has_resumed)
          for (const auto& last_known : update.last_known)
            takeover_.restore_last_known(last_known);
        names_.on_names_update(node, update);
      },
      [&](protocol::unregister_name& claim) { names_.on_unregister(claim); },
      [&](protocol::event_batch& batch) {
        for (auto& occurrence : batch.events)
          publisher_.add_event(std::move(occurrence));
      },
      [&](protocol::key_report& report) {
        node.registry.key_fingerprint = std::move(report.fingerprint);
      },
      [&](protocol::request& request) {
        commands_.execute_command(
          {node.name, node.registry.channel->get_session_id(), request.id,
           static_cast<bool>(commits_.get_store_error())},
          request.body);
      },
    },
    message);
}

// -- time ---------------------------------------------------------------------

void cluster_controller::advance(time_point now) {
  context_.now = now;
  reconciler_.update_start_limit();
  if (!context_.has_resumed && takeover_.poll_completion())
    complete_takeover();
  if (context_.has_resumed) {
    drains_.advance_drains();
    trees_.advance(now);
    while (apply_.is_runnable()) {
      apply_.run_next_phase();
      trees_.advance(now);
    }
  }
  commits_.flush_changes();
  if (context_.has_resumed)
    publisher_.publish_if_due();
  commits_.flush_messages();
  commits_.send_frames();
}

void cluster_controller::complete_takeover() {
  context_.has_resumed = true;
  takeover_.adopt_instances();
  trees_.resume(context_.now);
  for (auto& node : nodes_.get_entries()) {
    for (auto& report : takeover::take_deferred_reports(node))
      on_host_report(node, report);
    if (!node.is_reachable)
      reconciler_.on_node_suspected(node);
  }
  // The trees must have started before commands can add children to them.
  trees_.advance(context_.now);
  commands_.execute_deferred_commands();
}

time_point cluster_controller::get_next_deadline() const {
  auto deadline =
    context_.has_resumed
      ? std::min(trees_.get_next_deadline(), publisher_.get_next_deadline())
      : context_.now + context_.config.timers.get_tick_interval();
  return std::min(
    {deadline, drains_.get_next_deadline(), commits_.get_next_deadline()});
}

} // namespace swactor::controller
