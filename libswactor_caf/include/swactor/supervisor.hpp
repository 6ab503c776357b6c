#pragma once

#include "swactor/control.hpp"
#include "swactor/factories.hpp"
#include "swactor/log.hpp"

namespace swactor {

namespace detail {
struct restartable_spawner;
} // namespace detail

namespace runtime {

struct lifecycle_monitor;

/// Fails unless the system was made from a config passed to `init_local`.
caf::error check_init(caf::actor_system& system);

} // namespace runtime

/// Prepares a config for supervision within one process, which needs CAF core
/// alone. Call this or `init` once, before the actor system is made.
void init_local(caf::actor_system_config& config);

struct supervise_options {
  /// The child types and custom strategies that the spec names.
  swactor::factories factories{};
  /// A `std::shared_ptr` for `child_context::shared`. The tree releases it
  /// after its last child has exited.
  std::any shared{};
  /// Receives all events, from the first one on.
  std::optional<event_stream> events{};
  /// Gets a line for each event and for dropped messages, on a thread of its
  /// own. The end of the tree waits at most 2 s for the last lines.
  log_sink log{};
};

struct shutdown_result {
  enum class kind : uint8_t {
    /// All children have exited, and there is no unrecovered failure.
    clean,
    /// All children have exited, and `failure` is set.
    failed,
    /// The children in `remaining` are still being stopped.
    deadline_passed,
  };

  kind outcome = kind::clean;
  /// The first failure that no restart has recovered from.
  caf::error failure;
  std::vector<std::string> remaining;
};

/// A copyable handle to a tree in this process. Dropping it stops nothing.
class supervisor_control : public control {
public:
  using control::add;

  /// Adds a child to the root.
  caf::expected<std::string> add(child_spec spec = {}) const;

  /// Waits until all children have started, and fails if one of them did not.
  caf::error wait_until_started(duration timeout = forever) const;

  /// Stops the children in reverse order. Returns when they have exited, when
  /// `timeout` has passed, or when only stuck children remain.
  shutdown_result shutdown(duration timeout = forever) const;

  /// Waits for the tree to end, however long a child stays stuck.
  shutdown_result wait(duration timeout = forever) const;

protected:
  supervisor_control(caf::actor actor,
                     std::shared_ptr<runtime::environment> env,
                     std::shared_ptr<runtime::lifecycle_monitor> lifecycle)
    : control(std::move(actor), std::move(env)),
      lifecycle_(std::move(lifecycle)) {}

  shutdown_result wait(duration timeout, bool or_stuck) const;

  /// Like `wait`, but also blocks a thread that runs an actor of the library.
  shutdown_result wait_for_end(duration timeout, bool or_stuck) const;

  std::shared_ptr<runtime::lifecycle_monitor> lifecycle_;
};

/// Owns a tree in this process. Destroying it shuts the tree down, so declare
/// it after the actor system.
class supervisor : public supervisor_control {
public:
  /// Checks the spec and starts the tree, without waiting for it.
  [[nodiscard("the tree stops when its owner is dropped")]] static caf::
    expected<supervisor>
    launch(caf::actor_system& system, supervisor_spec spec,
           supervise_options options = {});

  supervisor(supervisor&&) = default;
  supervisor& operator=(supervisor&& other) noexcept;
  ~supervisor();

  supervisor_control control() const {
    return static_cast<const supervisor_control&>(*this);
  }

  /// Waits until no child is running or scheduled, stops the tree, and returns
  /// the first failure that no restart has recovered from.
  caf::error run();

private:
  friend struct detail::restartable_spawner;

  using supervisor_control::supervisor_control;

  void end_when_idle();
};

/// Checks the spec, starts the tree, and waits until all children have started.
/// If one fails to, the earlier ones are stopped again.
[[nodiscard(
  "the tree stops when its owner is dropped")]] caf::expected<supervisor>
supervise(caf::actor_system& system, supervisor_spec spec,
          supervise_options options = {});

/// The untyped part of `spawn_restartable`.
struct detail::restartable_spawner {
  static caf::expected<caf::strong_actor_ptr>
  spawn(caf::actor_system& system, factory_ptr code, uint32_t max_restarts);
};

/// Spawns one actor that is restarted after each of up to `max_restarts`
/// failures, and returns a handle that follows it. Like any actor, it ends when
/// it exits cleanly or its last handle is dropped.
template <class Handle>
[[nodiscard]] caf::expected<Handle>
spawn_restartable(caf::actor_system& system, typed_factory<Handle> code,
                  uint32_t max_restarts) {
  auto spawned =
    detail::restartable_spawner::spawn(system, std::move(code), max_restarts);
  if (!spawned)
    return std::move(spawned.error());
  return caf::actor_cast<Handle>(std::move(*spawned));
}

/// The same, for an actor's function that takes no further arguments.
template <class Function>
[[nodiscard]] auto spawn_restartable(caf::actor_system& system,
                                     Function function, uint32_t max_restarts) {
  return spawn_restartable(system, actor_factory(std::move(function)),
                           max_restarts);
}

} // namespace swactor
