#include "node/name_watchers.hpp"

#include "runtime/name_table.hpp"

namespace swactor::node_impl {

name_change name_watchers::get_current_owner(const std::string& name) const {
  auto found = owner_.node->env->names.whereis(name);
  return {name, found ? std::optional{*found} : std::nullopt};
}

void name_watchers::add_watch(const std::string& name, const handle& watcher) {
  if (!watcher)
    return;
  notify_watchers(name);
  auto change = get_current_owner(name);
  auto& entry = watched_[name];
  entry.token = change.owner ? change.owner->token : fencing_token{};
  entry.watchers.insert(watcher->address());
  auto& state = watchers_[watcher->address()];
  if (state.names.empty())
    state.monitor = {
      watcher, [this, owner = owner_.address(), exited = watcher->address()] {
        runtime::state_machine_actor::post(
          caf::actor_cast<handle>(owner),
          [this, exited] { remove_all_watches(exited); });
      }};
  state.names.insert(name);
  owner_.send_message(watcher, caf::make_message(std::move(change)));
}

void name_watchers::remove_watch(const std::string& name,
                                 const caf::actor_addr& watcher) {
  auto state = watchers_.find(watcher);
  if (state == watchers_.end() || state->second.names.erase(name) == 0)
    return;
  if (state->second.names.empty())
    watchers_.erase(state);
  auto entry = watched_.find(name);
  entry->second.watchers.erase(watcher);
  if (entry->second.watchers.empty())
    watched_.erase(entry);
}

void name_watchers::remove_all_watches(const caf::actor_addr& watcher) {
  if (auto state = watchers_.find(watcher); state != watchers_.end())
    for (const auto& name : std::set{state->second.names})
      remove_watch(name, watcher);
}

void name_watchers::notify_watchers(const std::string& name) {
  auto found = watched_.find(name);
  if (found == watched_.end())
    return;
  auto change = get_current_owner(name);
  auto token = change.owner ? change.owner->token : fencing_token{};
  if (std::exchange(found->second.token, token) == token)
    return;
  auto message = caf::make_message(std::move(change));
  for (const auto& watcher : found->second.watchers)
    owner_.send_message(caf::actor_cast<handle>(watcher), message);
}

} // namespace swactor::node_impl
