#pragma once

#include "caf_compat/core.hpp"
#include "coordination/coordinator.hpp"
#include "coordination/timing.hpp"
#include "net/poller.hpp"
#include "node/actor_table.hpp"
#include "node/health_state.hpp"
#include "node/peer_table.hpp"
#include "node/shutdown_monitor.hpp"
#include "protocol/messages.hpp"
#include "runtime/name_table.hpp"
#include "runtime/supervisor_actor.hpp"
#include "supervision/spec_validator.hpp"
#include "swactor/node.hpp"
#include "util/log_queue.hpp"
#include "worker/lease_guard.hpp"

#include <format>

namespace swactor::node_impl {

class coordination_inbox;

/// Returns whether the kernel must enforce the lease of a node with this setup.
bool needs_kill_timer(const node_config& config, const node_options& options);

/// The state that the threads of one node share. It is thread-safe.
class node_context {
public:
  /// @throws error_exception if `initial_config` is invalid.
  node_context(caf::actor_system& system, node_config initial_config,
               factories child_factories, node_options initial_options);

  /// Calls `method` on the thread of the receiver that implements `Inbox`,
  /// unless that receiver has ended.
  template <class Inbox, class... Params>
  void post(void (Inbox::*method)(Params...),
            std::remove_cvref_t<Params>... args) {
    if constexpr (std::same_as<Inbox, coordination_inbox>)
      coordination_tasks.post(
        [this, method, ... args = std::move(args)]() mutable {
          (coordination_receiver->*method)(std::move(args)...);
        });
    else
      actors.get_ref<Inbox>().post(method, std::move(args)...);
  }

  template <class... Args>
  void log(log_level level, std::format_string<Args...> format,
           Args&&... args) const {
    if (env->log)
      env->log(level, std::format(format, std::forward<Args>(args)...));
  }

  /// Flushes the log, and releases the user's log sink.
  void close_log() const;

  bool is_single_node() const noexcept {
    return !config.cluster;
  }

  /// Returns the rules for cluster-scoped trees. Only a single node must have a
  /// factory for each child type.
  supervision::validation_context make_cluster_validation_context() const;

  const node_config config;
  const node_options options;
  const coordination::member self;
  const coordination::timing timers;
  const std::shared_ptr<runtime::environment> env;
  /// Null if the node has no log.
  std::shared_ptr<util::log_queue> log_queue;
  std::shared_ptr<node_access_control> access;
  /// The encoded `config.cluster_trees`.
  std::vector<protocol::tree_definition> tree_definitions;
  worker::lease_guard lease;
  net::task_queue coordination_tasks;
  /// Valid only within `coordination_tasks`.
  coordination_inbox* coordination_receiver = nullptr;
  /// `has_started` means that the node has joined its cluster.
  runtime::lifecycle_monitor lifecycle;
  const std::shared_ptr<runtime::lifecycle_monitor> node_trees_lifecycle =
    std::make_shared<runtime::lifecycle_monitor>();
  shutdown_monitor shutdown{lifecycle, config.drain_deadline};
  health_state health;
  peer_table peers;
  actor_table actors;
  /// The node has ended once this count returns to zero.
  std::atomic<size_t> running_actor_count = 0;

private:
  handle resolve_remote_actor(const runtime::binding& remote) const;
};

} // namespace swactor::node_impl
