#pragma once

#include "node/inbox_ref.hpp"

#include <mutex>
#include <tuple>

namespace swactor::node_impl {

class host_inbox;
class leader_inbox;
class link_inbox;
class registry_inbox;

/// The handles of a node's actors, which are null before the node's start and
/// after its stop. It is thread-safe.
class actor_table {
public:
  template <class Inbox>
  inbox_ref<Inbox> get_ref() const {
    std::scoped_lock guard{mutex_};
    return std::get<inbox_ref<Inbox>>(refs_);
  }

  template <class Inbox>
  handle get_handle() const {
    return get_ref<Inbox>().actor;
  }

  template <class Inbox>
  void set_ref(inbox_ref<Inbox> ref) {
    std::scoped_lock guard{mutex_};
    std::get<inbox_ref<Inbox>>(refs_) = std::move(ref);
  }

  /// Returns the supervisor of the node-scoped trees, or null without any.
  handle get_node_supervisor() const {
    std::scoped_lock guard{mutex_};
    return node_supervisor_;
  }

  void set_node_supervisor(handle supervisor) {
    std::scoped_lock guard{mutex_};
    node_supervisor_ = std::move(supervisor);
  }

  void clear() {
    std::unique_lock guard{mutex_};
    auto removed =
      std::pair{std::exchange(refs_, {}), std::exchange(node_supervisor_, {})};
    // Releasing a handle can run an actor's exit handlers.
    guard.unlock();
  }

private:
  mutable std::mutex mutex_;
  std::tuple<inbox_ref<link_inbox>, inbox_ref<host_inbox>,
             inbox_ref<registry_inbox>, inbox_ref<leader_inbox>>
    refs_;
  handle node_supervisor_;
};

} // namespace swactor::node_impl
