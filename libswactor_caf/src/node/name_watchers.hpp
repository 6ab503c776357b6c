#pragma once

#include "node/node_actor.hpp"
#include "runtime/scoped_monitor.hpp"

#include <map>
#include <set>

namespace swactor::node_impl {

/// Sends a `name_change` to the watchers of a name whenever its owner changes.
/// Runs inside the registry actor.
class name_watchers {
public:
  explicit name_watchers(node_actor& owner) : owner_(owner) {}

  /// Also sends the current owner of `name` to `watcher`.
  void add_watch(const std::string& name, const handle& watcher);

  void remove_watch(const std::string& name, const caf::actor_addr& watcher);

  /// Has no effect unless the token of `name` has changed.
  void notify_watchers(const std::string& name);

  /// Removes the monitors from all watchers.
  void clear() {
    watchers_.clear();
  }

private:
  struct watched_name {
    /// The token in the latest notification.
    fencing_token token{};
    std::set<caf::actor_addr> watchers;
  };

  struct watcher_state {
    runtime::scoped_monitor monitor;
    /// The keys of `watched_` that list this watcher. Never empty.
    std::set<std::string> names;
  };

  void remove_all_watches(const caf::actor_addr& watcher);
  name_change get_current_owner(const std::string& name) const;

  node_actor& owner_;
  std::map<std::string, watched_name> watched_;
  std::map<caf::actor_addr, watcher_state> watchers_;
};

} // namespace swactor::node_impl
