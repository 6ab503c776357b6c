#include "controller/child_reconciler.hpp"

#include "util/assert.hpp"
#include "util/ids.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <format>

namespace swactor::controller {

namespace {

/// No child starts while a host has a larger backlog of commands.
constexpr size_t max_command_backlog_bytes = size_t{16} << 20;

} // namespace

// -- takeover -----------------------------------------------------------------

void child_reconciler::restore(store::contents& stored) {
  removed_children_ = std::move(stored.removed_children);
  for (; !stored.children.empty(); stored.children.pop_front()) {
    auto& record = stored.children.front();
    const auto* parent = trees_.find_child(record.supervisor);
    auto id = trees_.restore_child(
      parent != nullptr ? parent->id : supervision::no_child,
      std::move(record.spec), record.start_index, record.is_declared,
      record.stored_state, std::string{record.reason});
    trees_.restore_counts(id, record.counted_restart_count,
                          record.failure_count);
    auto& assignment = assignments_[id];
    assignment.min_unhandled_exit_token = record.min_unhandled_exit_token;
    assignment.min_adoptable_token = record.min_adoptable_token;
    assignment.min_current_spec_token = record.min_current_spec_token;
  }
  restore_pool_name_counts(std::move(stored.pool_name_counts));
}

void child_reconciler::restore_pool_name_counts(
  std::map<std::string, uint64_t> stored) {
  for (supervision::child_id id = 1; id < assignments_.get_slot_count(); ++id) {
    const auto& pool = trees_.get_child(id);
    if (!pool.supervisor)
      continue;
    if (auto count = stored.extract(pool.get_name())) {
      trees_.restore_name_count(id, count.mapped());
    } else if (pool.spec.supervisor()->pool_model()) {
      // Without a stored count, the children's names give a lower bound.
      auto prefix = pool.get_name() + '-';
      for (auto member = pool.supervisor->first_child;
           member != supervision::no_child;
           member = trees_.get_child(member).next_sibling)
        if (std::string_view name = trees_.get_child(member).get_name();
            name.starts_with(prefix))
          trees_.restore_name_count(
            id, util::parse_number<uint32_t>(name.substr(prefix.size()))
                  .value_or(0));
      if (pool.supervisor->generated_name_count > 0)
        save_pool_name_count(pool);
    }
  }
  for (const auto& [name, count] : stored)
    commits_.stage_change(store::set_pool_name_count(name, std::nullopt));
}

void child_reconciler::adopt_instance(
  node_entry& node, supervision::child_id id,
  const protocol::instance_report& instance) {
  SWACTOR_ASSERT(node.lease.has_value());
  auto& assignment = assignments_[id];
  assignment.incarnation = node.lease->holder.incarnation;
  assignment.endpoint = instance.endpoint;
  node.children.instances_.emplace(instance.token, id);
  ++node.load;
  trees_.adopt_instance(id, {instance.token, &node.name}, instance.generation,
                        instance.state, context_.now, instance.history);
  assignment.reservation =
    placer_.reserve_running(node, &trees_.get_child(id), instance.resources);
  if (instance.token < assignment.min_current_spec_token)
    trees_.evict_child(id, "its settings have changed", context_.now);
}

void child_reconciler::fence_previous_instances(
  const supervision::child& child) {
  // An exclusive instance has ended before its node reports again.
  if (child.spec.options().failover != failover::eager)
    return;
  assignments_[child.id].min_adoptable_token = tokens_.get_next_token();
  save_child(child);
}

// -- host reports and node failures -------------------------------------------

void child_reconciler::on_inventory(node_entry& node,
                                    const protocol::inventory& inventory) {
  auto& state = node.children;
  for (const auto& instance : inventory.instances) {
    auto found = state.instances_.find(instance.token);
    // An eager child may have been replaced meanwhile: the larger token wins.
    if (found == state.instances_.end()) {
      node.host.commands.append(protocol::stop_command{instance.token});
      if (auto& orphaned = state.orphaned_reservations_[instance.token];
          orphaned.node == nullptr)
        orphaned = placer_.reserve_running(node, nullptr, instance.resources);
    } else if (instance.is_stuck) {
      trees_.on_stuck(found->second, instance.token, context_.now);
    }
  }
  for (const auto& exit : inventory.exits)
    on_exit(node, exit);
}

void child_reconciler::on_progress(node_entry& node,
                                   protocol::progress_report& report) {
  auto found = node.children.instances_.find(report.token);
  if (found == node.children.instances_.end())
    return;
  auto id = found->second;
  switch (report.reached_step) {
    case protocol::progress_report::step::started:
      assignments_[id].endpoint = std::move(report.endpoint);
      return trees_.on_started(id, report.token, context_.now);
    case protocol::progress_report::step::ready:
      return trees_.on_ready(id, report.token, context_.now);
    case protocol::progress_report::step::stuck:
      return trees_.on_stuck(id, report.token, context_.now);
    case protocol::progress_report::step::unhealthy:
      // The instance loses its name now, so that refs buffer messages for its
      // successor.
      std::ignore =
        trees_.kill_child(trees_.get_child(id).get_name(), context_.now);
  }
}

void child_reconciler::on_exit(node_entry& node,
                               const protocol::exit_report& report) {
  auto& state = node.children;
  if (auto instance = state.instances_.extract(report.token)) {
    SWACTOR_ASSERT(node.load > 0);
    --node.load;
    trees_.on_exited(instance.mapped(), report.token, report.kind,
                     report.reason, context_.now);
  }
  if (auto orphaned = state.orphaned_reservations_.extract(report.token))
    placer_.release_reservation(orphaned.mapped());
  if (report.kind != exit_kind::lost)
    node.host.commands.append(protocol::exit_ack{report.token});
}

void child_reconciler::on_node_suspected(node_entry& node) {
  mark_instances_lost(
    node, true, std::format("its node {} is suspected", quote(node.name)));
}

void child_reconciler::on_lease_ended(node_entry& node) {
  mark_instances_lost(node, false,
                      std::format("its node {} was lost", quote(node.name)));
  for (auto& [token, reservation] :
       std::exchange(node.children.orphaned_reservations_, {}))
    placer_.release_reservation(reservation);
}

void child_reconciler::mark_instances_lost(node_entry& node, bool is_eager_only,
                                           std::string_view reason) {
  auto& state = node.children;
  std::vector<std::tuple<uint64_t, supervision::child_id, fencing_token>> lost;
  for (auto [token, id] : state.instances_)
    if (const auto& child = trees_.get_child(id);
        !is_eager_only || child.spec.options().failover == failover::eager)
      lost.emplace_back(child.start_index, id, token);
  std::ranges::sort(lost);
  for (auto [start_index, id, token] : lost) {
    state.instances_.erase(token);
    SWACTOR_ASSERT(node.load > 0);
    --node.load;
    state.orphaned_reservations_[token] =
      std::exchange(assignments_[id].reservation, {});
    if (node.lease)
      node.host.commands.append(protocol::stop_command{token});
    fence_previous_instances(trees_.get_child(id));
    trees_.on_exited(id, token, exit_kind::lost, reason, context_.now);
  }
}

// -- decisions of the trees ---------------------------------------------------

void child_reconciler::update_start_limit() {
  bool is_congested =
    std::ranges::any_of(nodes_.get_entries(), [](const node_entry& node) {
      return node.host.channel
             && node.host.channel->get_backlog_bytes()
                    + node.host.commands.get_byte_count()
                  > max_command_backlog_bytes;
    });
  trees_.set_max_starts(
    is_congested ? 0 : context_.config.max_starts.value_or(UINT32_MAX));
}

supervision::start_result
child_reconciler::start_instance(const supervision::child& child) {
  // Before the end of the takeover, an earlier instance may be unaccounted for.
  SWACTOR_ASSERT(context_.has_resumed);
  auto selection = placer_.place_child(child);
  if (selection.node == nullptr)
    return {.pending_reason = selection.pending_reason,
            .class_id = selection.requirements_id};
  auto& node = static_cast<node_entry&>(*selection.node);
  auto token = tokens_.allocate_token();
  auto& instances = node.children.instances_;
  instances.emplace_hint(instances.end(), token, child.id);
  ++node.load;
  node.host.commands.append(
    protocol::start_command{child.get_name(),
                            token,
                            util::get_successor(child.generation),
                            child.spec.options(),
                            {child.restart_count, child.failure_count}});
  if (node.host.commands.get_byte_count()
      > protocol::reliable_channel::window_bytes)
    update_start_limit();
  auto& assignment = assignments_[child.id];
  assignment.incarnation = node.member.incarnation;
  assignment.min_unhandled_exit_token = token;
  return {token, &node.name};
}

void child_reconciler::stop_instance(const supervision::child& child,
                                     supervision::stop_mode mode) {
  nodes_.get_entry(*child.node)
    .host.commands.append(protocol::stop_command{child.token, mode});
}

void child_reconciler::on_child_changed(const supervision::child& child) {
  publisher_.mark_child_changed(child.id);
  // A child that waits behind a pending sibling may hold the resources that the
  // sibling needs.
  bool is_blocked = child.sequence != nullptr
                    && child.sequence->blocker != supervision::no_child;
  if (!child.is_alive() && (is_inactive(child.state) || is_blocked))
    placer_.release_reservation(assignments_[child.id].reservation);
  trees_.for_each_inactive_descendant(
    child, [this](const auto& descendant) { on_child_changed(descendant); });
}

void child_reconciler::on_child_erased(const supervision::child& child) {
  names_.mark_changed(child.get_name());
  auto& assignment = assignments_[child.id];
  assignment.min_adoptable_token.reset();
  assignment.min_current_spec_token = {};
  assignment.requirements = nullptr;
  // A single-node cluster restarts the children that only its shutdown ended.
  if (context_.is_stopping
      && (child.supervisor
          || trees_.get_child(child.parent).state != child_state::running))
    return;
  commits_.stage_change(store::erase_child(child.get_name()));
  // A single-node cluster declares a temporary pool again at its next start.
  if (child.supervisor && child.supervisor->generated_name_count > 0
      && !(context_.is_single_node() && child.is_declared))
    commits_.stage_change(
      store::set_pool_name_count(child.get_name(), std::nullopt));
}

void child_reconciler::report_event(event_kind kind,
                                    const supervision::child& child,
                                    std::string_view reason) {
  // The restart may have changed the supervisor's intensity window.
  if (kind == event_kind::restarting
      && trees_.get_child(child.parent).start_index != 0)
    publisher_.mark_child_changed(child.parent);
  auto occurrence = supervision::make_event(kind, child, reason);
  context_.output.on_event(occurrence);
  publisher_.add_event(std::move(occurrence));
}

void child_reconciler::on_spec_changed(const supervision::child& child) {
  auto& assignment = assignments_[child.id];
  assignment.min_current_spec_token = tokens_.get_next_token();
  assignment.requirements = nullptr;
}

// -- store writes -------------------------------------------------------------

void child_reconciler::save_child(const supervision::child& child) {
  // The shutdown of a single-node cluster resets its supervisors' persisted
  // states, which must not be stored.
  if (context_.is_stopping && child.supervisor
      && !is_terminal(child.stored_state))
    return;
  // A supervised child takes precedence over a claim on its name.
  names_.erase_name(child.get_name());
  if (child.is_declared && removed_children_.erase(child.get_name()) > 0)
    commits_.stage_change(store::set_removed(child.get_name(), false));
  auto& assignment = assignments_[child.id];
  auto next_token = tokens_.get_next_token();
  // The next leader must still handle the exit of an instance that has just
  // been marked `started`, or that keeps running with its current spec.
  bool has_unhandled_exit =
    child.stored_state == supervision::persisted_state::started
    || (child.is_alive() && child.node != nullptr
        && child.token >= assignment.min_current_spec_token
        && child.next_action == supervision::child::post_exit_action::none
        && nodes_.get_entry(*child.node)
             .children.instances_.contains(child.token));
  if (!assignment.min_adoptable_token)
    assignment.min_adoptable_token = next_token;
  commits_.stage_change(store::set_child(
    {protocol::flatten_one(child.spec),
     trees_.get_child(child.parent).get_name(), child.start_index,
     child.is_declared, child.stored_state, std::string{child.reason},
     has_unhandled_exit ? assignment.min_unhandled_exit_token : next_token,
     *assignment.min_adoptable_token, assignment.min_current_spec_token,
     child.counted_restart_count, child.failure_count}));
}

void child_reconciler::save_pool_name_count(const supervision::child& pool) {
  commits_.stage_change(store::set_pool_name_count(
    pool.get_name(), pool.supervisor->generated_name_count));
}

void child_reconciler::save_removal(const std::string& name) {
  if (removed_children_.insert(name).second)
    commits_.stage_change(store::set_removed(name, true));
}

} // namespace swactor::controller
