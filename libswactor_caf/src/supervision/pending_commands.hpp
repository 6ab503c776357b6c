#pragma once

#include "supervision/child.hpp"
#include "util/error.hpp"

#include <functional>
#include <map>

namespace swactor::supervision {

/// Completes a command exactly once. It must not send events to the tree.
using command_callback = std::function<void(util::error)>;

/// The transition of a child that completes a command.
enum class awaited_transition : uint8_t { start, stop };

/// The callbacks of the commands that wait for a child to start or to stop.
class pending_commands {
public:
  void insert(child& target, awaited_transition transition,
              command_callback callback);

  /// Completes the commands that await `transition`, in the order of insertion.
  void complete(child& target, awaited_transition transition,
                const util::error& result = {});

  /// Reports success for a start that has to wait for a node. The caller relies
  /// on the child from then on, so a failure of that start is retried.
  void acknowledge_start(child& target);

  size_t size() const noexcept {
    return commands_.size();
  }

private:
  struct command {
    command_callback callback;
    awaited_transition transition;
  };

  std::multimap<child_id, command> commands_;
};

} // namespace swactor::supervision
