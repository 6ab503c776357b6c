#pragma once

#include "runtime/event_hub.hpp"
#include "runtime/name_table.hpp"
#include "swactor/factories.hpp"

namespace swactor::runtime {

/// What the children, actors and handles of one tree or one node share.
class environment {
public:
  environment(caf::actor_system& actor_system,
              swactor::factories registered_factories, std::any context,
              name_table::resolver resolve_remote = {})
    : system(actor_system),
      factories(std::move(registered_factories)),
      names(actor_system, std::move(resolve_remote),
            [this](log_level level, std::string_view text) {
              if (log)
                log(level, text);
            }),
      context_(std::move(context)) {}

  std::any get_shared_context() const {
    std::scoped_lock guard{mutex_};
    return context_;
  }

  /// Releases all objects that the user supplied. Call it after the last child
  /// has exited.
  void close(const caf::error& reason) {
    names.close(reason);
    events.close();
    factories = {};
    std::any released_context;
    std::scoped_lock guard{mutex_};
    released_context.swap(context_);
  }

  caf::actor_system& system;
  /// Empty outside a node.
  std::string node;
  swactor::factories factories;
  /// Never blocks or throws. May be empty.
  log_sink log;
  name_table names;
  event_hub events;

private:
  mutable std::mutex mutex_;
  std::any context_;
};

} // namespace swactor::runtime
