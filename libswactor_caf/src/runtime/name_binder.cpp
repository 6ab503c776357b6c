#include "runtime/name_binder.hpp"

#include "runtime/name_table.hpp"

namespace swactor::runtime {

void name_binder::mark_changed(const supervision::child& target) {
  mark_id(target.id);
  trees_.for_each_inactive_descendant(
    target, [this](const auto& descendant) { mark_id(descendant.id); });
}

void name_binder::mark_id(supervision::child_id id) {
  if (id >= states_.size())
    states_.resize(size_t{id} + 1);
  if (!std::exchange(states_[id].is_changed, true))
    changed_ids_.push_back(id);
}

void name_binder::erase_name(const supervision::child& target) {
  if (publish_)
    publish_(trees_, target, nullptr);
  env_.names.erase({target.get_name(), make_binding(target),
                    std::exchange(states_[target.id], {}).index},
                   target.is_declared
                     && trees_.restarts_with_supervisor(target));
}

void name_binder::flush() {
  std::erase_if(changed_ids_, [this](supervision::child_id id) {
    return !std::exchange(states_[id].is_changed, false);
  });
  for (size_t offset = 0; offset < changed_ids_.size(); offset += batch_size)
    write_batch({&changed_ids_[offset],
                 std::min(batch_size, changed_ids_.size() - offset)});
  changed_ids_.clear();
}

void name_binder::write_batch(std::span<const supervision::child_id> ids) {
  for (auto id : ids) {
    const auto& target = trees_.get_child(id);
    batch_.push_back(
      {target.get_name(), make_binding(target), states_[id].index});
    if (publish_)
      publish_(trees_, target, &batch_.back().value);
  }
  env_.names.set(batch_);
  for (size_t i = 0; i < ids.size(); ++i)
    states_[ids[i]].index = batch_[i].index;
  batch_.clear();
}

binding name_binder::make_binding(const supervision::child& target) {
  binding value{.state = target.state, .token = target.token};
  // Refs hold messages for a child that restarts with its supervisor.
  if (is_inactive(target.state) && trees_.restarts_with_supervisor(target))
    value.state = child_state::restarting;
  const actor_interface* interface = nullptr;
  if (target.state != child_state::running) {
    value.reason = target.reason;
    if (const auto& factory = target.spec.code())
      interface = factory->accepts();
  } else if (runner_.is_occupied(target.id)) {
    value.handle = runner_.get_actor(target.id);
    interface = runner_.get_interface(target.id);
  } else if (!target.supervisor) {
    value.state = child_state::stopping; // The tree is handling its exit.
  }
  value.traits = get_traits(interface, target.supervisor != nullptr);
  return value;
}

const binding_traits* name_binder::get_traits(const actor_interface* interface,
                                              bool is_supervisor) {
  for (const auto& cached : traits_cache_)
    if (cached.interface == interface && cached.is_supervisor == is_supervisor)
      return cached.traits;
  const auto* interned = env_.names.intern(
    {.node = env_.node,
     .interface =
       interface != nullptr ? std::optional{*interface} : std::nullopt,
     .is_supervisor = is_supervisor});
  traits_cache_.push_back({interface, is_supervisor, interned});
  return interned;
}

} // namespace swactor::runtime
