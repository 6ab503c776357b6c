#pragma once

// Children that tests can control, and a fixture that queries a local tree.

#include "runtime/error.hpp"
#include "support/actors.hpp"
#include "util/error.hpp"

#include <format>

namespace swactor::test {

/// Sums the `int`s that it receives, and executes the commands "crash",
/// "throw", "normal" and "shutdown". It echoes any other string.
inline caf::behavior make_counter_behavior(caf::event_based_actor* self) {
  return {
    [sum = std::make_shared<int>()](int addend) { return *sum += addend; },
    [self](const std::string& command) {
      if (command == "throw")
        throw std::runtime_error{"boom"};
      if (command == "crash")
        self->quit(
          runtime::to_caf_error(util::error{errc::child_failed, "crash"}));
      else if (command == "normal")
        self->quit();
      else if (command == "shutdown")
        self->quit(caf::exit_reason::user_shutdown);
      return command;
    },
  };
}

/// Optional callbacks of a `test_actor`. Each receives the child's context.
struct actor_hooks {
  using hook = std::function<void(const child_context&)>;

  hook on_construct{};
  hook on_init{};
  /// Runs on a `caf::tick_atom`.
  hook on_work{};
  hook on_exit{};
};

/// A `make_counter_behavior` that traces "start NAME" and "end NAME".
class test_actor : public caf::event_based_actor {
public:
  test_actor(caf::actor_config& config, child_context context, trace log,
             actor_hooks hooks)
    : event_based_actor(config),
      child_context_(std::move(context)),
      log_(std::move(log)),
      hooks_(std::move(hooks)) {
    run_hook(hooks_.on_construct);
  }

  caf::behavior make_behavior() override {
    run_hook(hooks_.on_init);
    log_.add(std::format("start {}", child_context_.name()));
    return caf::message_handler{
      [this](caf::tick_atom) { run_hook(hooks_.on_work); }}
      .or_else(make_counter_behavior(this));
  }

  void on_exit() override {
    run_hook(hooks_.on_exit);
    log_.add(std::format("end {}", child_context_.name()));
  }

private:
  void run_hook(const actor_hooks::hook& hook) {
    if (hook)
      hook(child_context_);
  }

  child_context child_context_;
  trace log_;
  actor_hooks hooks_;
};

/// A hook that waits at a gate.
inline actor_hooks::hook make_blocking_hook(const gate& barrier) {
  return [barrier](const child_context&) { barrier.wait(); };
}

/// A hook that throws in the generations from `first` to `last`.
inline actor_hooks::hook make_throwing_hook(uint32_t first,
                                            uint32_t last = UINT32_MAX) {
  return [first, last](const child_context& context) {
    if (auto generation = number(context.generation());
        generation >= first && generation <= last)
      throw std::runtime_error{"refused"};
  };
}

/// A supervisor that restarts immediately, and in practice without limit.
inline supervisor_spec make_unlimited_supervisor(std::string name = "root") {
  return supervisor_spec{std::move(name)}
    .backoff(backoff::none())
    .intensity(1'000'000, 1h);
}

/// Waits for the next event of `kind` for the child `name`.
inline event await_event(event_stream& events, event_kind kind,
                         std::string_view name) {
  for (;;)
    if (auto next = require_value(events.next(test_timeout));
        next.kind == kind && next.child == name)
      return next;
}

/// A fixture with one tree.
struct local_tree : local_system {
  /// Returns the spec of a `test_actor` that writes to `log`.
  child_spec make_traced_child(std::string name, actor_hooks hooks = {}) const {
    return child<test_actor>(std::move(name), this_child, log,
                             std::move(hooks));
  }

  /// Starts the tree and waits for it. Returns the trace of the startup.
  lines start_tree(supervisor_spec spec, supervise_options options = {}) {
    options.events = events;
    tree =
      require_value(supervise(system, std::move(spec), std::move(options)));
    return log.take_lines();
  }

  void launch(supervisor_spec spec) {
    tree = require_value(
      supervisor::launch(system, std::move(spec), {.events = events}));
  }

  /// Sends `text` to the current instance of the child `name`.
  void send_text(std::string_view name, std::string text = "crash") const {
    send_anonymously(require_value(tree->lookup(name)), std::move(text));
  }

  /// Makes a `test_actor` run its `on_work`.
  void trigger_work(std::string_view name) const {
    send_anonymously(require_value(tree->lookup(name)), caf::tick_atom_v);
  }

  child_status get_status(std::string_view name) const {
    auto status = require_value(tree->status());
    const auto* found = status.find(name);
    if (found == nullptr)
      FAIL("child '" << name << "' does not exist");
    return *found;
  }

  bool has_child(std::string_view name) const {
    return require_value(tree->status()).find(name) != nullptr;
  }

  [[nodiscard]] bool await_state(std::string_view name,
                                 child_state state) const {
    return wait_until([&] { return get_status(name).state == state; });
  }

  /// Waits until `generation` of the child `name` is running.
  [[nodiscard]] bool await_generation(std::string_view name,
                                      uint32_t generation) const {
    return wait_until([&] {
      auto status = require_value(tree->status());
      const auto* found = status.find(name);
      return found != nullptr && found->state == child_state::running
             && number(found->generation) == generation;
    });
  }

  event await_next_event(event_kind kind, std::string_view name) {
    return await_event(events, kind, name);
  }

  trace log;
  event_stream events;
  std::optional<supervisor> tree;
};

using shutdown_outcome = shutdown_result::kind;

} // namespace swactor::test
