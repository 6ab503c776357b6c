#include "supervision/child_table.hpp"

#include "supervision/replicas.hpp"
#include "util/assert.hpp"

#include <algorithm>

namespace swactor::supervision {

child_table::child_table(tree_effects& effects, tree_owner owner)
  : effects_(effects), owner_(owner) {
  auto& top = children_.emplace_back();
  top.id = slots_.allocate();
  top.spec = supervisor_spec{""};
  top.state = child_state::running;
  top.supervisor = std::make_unique<supervisor_state>(intensity{});
}

child& child_table::allocate(child& parent, child_spec spec,
                             uint64_t start_index) {
  auto id = slots_.allocate();
  auto& created = util::get_or_create(children_, id);
  SWACTOR_ASSERT(created.id == no_child);
  created.id = id;
  created.parent = parent.id;
  created.spec = std::move(spec);
  created.start_index = start_index;
  next_start_index_ = std::max(next_start_index_, start_index + 1);
  if (is_owned_by_node())
    quota_usage_ += quota_meter_.measure_child(created.spec);
  if (const auto* nested = created.spec.supervisor())
    created.supervisor =
      std::make_unique<supervisor_state>(nested->options().intensity);
  link(created);
  name_index_.insert(created.get_name(), id);
  return created;
}

child& child_table::insert(child& parent, const child_spec& spec,
                           bool is_declared) {
  auto& created = allocate(parent, spec, next_start_index_);
  created.is_declared = is_declared;
  // A child that is stopped before its supervisor's first start stays stopped.
  if (created.supervisor)
    created.supervisor->keeps_child_states = true;
  effects_.save_child(created);
  effects_.on_child_changed(created);
  if (const auto* nested = spec.supervisor()) {
    name_index_.reserve(name_index_.size() + nested->children().size());
    for_each_declared_child(*nested, [&](const child_spec& member) {
      insert(created, member, is_declared);
    });
  }
  return created;
}

void child_table::detach(child& target) {
  SWACTOR_ASSERT(is_inactive(target.state) && target.sequence == nullptr);
  SWACTOR_ASSERT(!target.supervisor
                 || target.supervisor->first_child == no_child);
  effects_.on_child_erased(target);
  if (is_owned_by_node())
    quota_usage_ -= quota_meter_.measure_child(target.spec);
  get_parent(target).supervisor->has_edited_children = true;
  unlink(target);
  name_index_.erase(target.get_name(), target.id);
}

void child_table::release(child& target) {
  slots_.release(target.id);
  target = child{};
}

void child_table::move_to_end(child& target) {
  SWACTOR_ASSERT(target.state != child_state::pending);
  target.start_index = next_start_index_++;
  unlink(target);
  link(target);
}

void child_table::replace_spec(child& target, const child_spec& spec) {
  if (is_owned_by_node()) {
    quota_usage_ -= quota_meter_.measure_child(target.spec);
    quota_usage_ += quota_meter_.measure_child(spec);
  }
  update_counters(target, -1);
  target.spec = spec;
  update_counters(target, +1);
}

void child_table::set_state(child& target, child_state state) {
  if (target.state == child_state::pending)
    pending_queue_.erase(target.get_member_key());
  update_counters(target, -1);
  target.state = state;
  update_counters(target, +1);
  effects_.on_child_changed(target);
}

void child_table::set_stored_state(child& target, persisted_state state) {
  if (std::exchange(target.stored_state, state) != state)
    effects_.save_child(target);
}

child_id child_table::find_id(std::string_view name) const {
  auto id = name_index_.find(name, [this](child_id slot) -> std::string_view {
    return children_[slot].get_name();
  });
  return id == util::name_index::invalid_id ? no_child : id;
}

child* child_table::find_instance(child_id id) {
  if (id >= children_.size())
    return nullptr;
  auto& target = children_[id];
  return target.is_alive() && !target.supervisor ? &target : nullptr;
}

std::expected<void, util::error>
child_table::check_names(const child_spec& spec) const {
  std::expected<void, util::error> result;
  for_each_replica(spec, [&](const child_spec& replica) {
    if (result && find_id(replica.name()) != no_child)
      result = std::unexpected{util::error{errc::duplicate_child,
                                           "there is already a child named {}",
                                           quote(replica.name())}};
  });
  if (const auto* nested = spec.supervisor())
    for (const auto& member : nested->children())
      if (result)
        result = check_names(member);
  return result;
}

std::expected<void, util::error>
child_table::check_added_quota(const child_spec& added) {
  if (!is_owned_by_node())
    return {};
  auto total = quota_meter_.measure_tree(added);
  return check_quota(total += quota_usage_);
}

void child_table::link(child& target) {
  auto& parent = *get_parent(target).supervisor;
  target.previous_sibling = std::exchange(parent.last_child, target.id);
  target.next_sibling = no_child;
  (target.previous_sibling == no_child
     ? parent.first_child
     : children_[target.previous_sibling].next_sibling) = target.id;
}

void child_table::unlink(child& target) {
  auto& parent = *get_parent(target).supervisor;
  (target.previous_sibling == no_child
     ? parent.first_child
     : children_[target.previous_sibling].next_sibling) = target.next_sibling;
  (target.next_sibling == no_child
     ? parent.last_child
     : children_[target.next_sibling].previous_sibling) =
    target.previous_sibling;
}

void child_table::update_counters(const child& target, int delta) {
  if (is_inactive(target.state))
    return;
  auto update = [delta](auto& count) {
    SWACTOR_ASSERT(delta > 0 || count > 0);
    count += delta;
  };
  auto& parent = *get_parent(target).supervisor;
  // A running supervisor only waits, so it does not keep a tree from idling.
  if (!target.supervisor || target.state != child_state::running)
    update(active_count_);
  if (!target.supervisor && target.state == child_state::starting)
    update(starting_count_);
  if (target.is_alive())
    update(parent.alive_count);
  if (target.spec.options().significant)
    update(parent.significant_count);
}

} // namespace swactor::supervision
