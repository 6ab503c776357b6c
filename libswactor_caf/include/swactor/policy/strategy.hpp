#pragma once

#include "swactor/policy/restart.hpp"
#include "swactor/time.hpp"

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace swactor {

/// An exit that, by the child's restart type, calls for a restart.
struct child_exit {
  std::string_view name{};
  exit_kind kind = exit_kind::failure;
  std::string_view reason{};
  time_point time{};
  /// How long the instance ran; zero if it failed to start.
  duration uptime{};
  /// The child's consecutive failures, including this exit unless it was
  /// `lost`.
  uint32_t failures = 1;
};

struct sibling {
  std::string_view name;
  child_state state = child_state::running;
};

/// All children of a supervisor in start order, including the one that exited.
class siblings {
public:
  using list = std::vector<sibling>;

  siblings(std::initializer_list<sibling> children) : children_(children) {}

  /// Calls `source` lazily, so that a strategy that ignores the siblings
  /// decides in constant time.
  explicit siblings(std::function<list()> source)
    : source_(std::move(source)) {}

  const list& all() const {
    if (source_)
      children_ = std::exchange(source_, nullptr)();
    return children_;
  }

  auto begin() const {
    return all().begin();
  }

  auto end() const {
    return all().end();
  }

private:
  mutable std::function<list()> source_;
  mutable list children_;
};

/// What a supervisor should do about an exit.
struct decision {
  enum class verb : uint8_t { restart, leave, give_up, escalate };

  verb action = verb::restart;
  /// The siblings that restart together with the child that exited.
  std::vector<std::string> others{};
  /// Replaces the backoff delay.
  std::optional<duration> delay{};
  std::string reason{};

  /// Restarts the child and `others`: those that run stop in reverse order, and
  /// then all start in order. The supervisor's limits still apply.
  static decision restart(std::vector<std::string> others = {}) {
    return {.others = std::move(others)};
  }

  /// Leaves the child `finished` or `failed`, as it ended.
  static decision leave() {
    return {.action = verb::leave};
  }

  /// Leaves the child `failed`, and says why.
  static decision give_up(std::string reason) {
    return {.action = verb::give_up, .reason = std::move(reason)};
  }

  /// Stops all children and fails the supervisor.
  static decision escalate(std::string reason) {
    return {.action = verb::escalate, .reason = std::move(reason)};
  }

  decision after(duration wait) && {
    delay = wait;
    return std::move(*this);
  }
};

/// Decides what follows an exit. Each start of a supervisor creates a new
/// instance. If `on_exit` throws or names an unknown child, the supervisor
/// escalates.
class restart_strategy {
public:
  virtual ~restart_strategy() = default;

  virtual decision on_exit(const child_exit& exit,
                           const siblings& children) = 0;

  /// Tells whether children depend on earlier siblings. If so, a pending child
  /// blocks the start of later siblings, and no child may be `eager`.
  virtual bool ties_siblings() const {
    return true;
  }

  /// Tells whether a child whose node was lost is ever restarted. If not, a
  /// cluster records each start, so that a new leader does not repeat it.
  virtual bool restarts_lost_children() const {
    return true;
  }
};

} // namespace swactor
