#pragma once

#include "caf_compat/core.hpp"
#include "runtime/batch_throttle.hpp"
#include "runtime/health_checker.hpp"
#include "runtime/instance.hpp"
#include "supervision/effects.hpp"
#include "util/slot_allocator.hpp"
#include "util/timer_heap.hpp"

#include <deque>

namespace swactor::runtime {

/// Runs the instances of actors and tasks in this process: starts them,
/// monitors them, stops them within their deadlines, and reports their exit
/// reasons. One actor owns the runner, and assigns each instance a dense index,
/// its slot.
class child_runner {
public:
  class listener {
  public:
    virtual ~listener() = default;

    /// Called for an instance that needs an up-to-date name table. Returns true
    /// if the table may be stale; the start then waits for
    /// `launch_deferred_instance`.
    virtual bool defer_until_names_synced(uint32_t /*slot*/,
                                          fencing_token /*token*/) {
      return false;
    }

    virtual void on_started(uint32_t slot, fencing_token token) = 0;

    /// Called after `on_started`, for a child with `ready_within`.
    virtual void on_ready(uint32_t slot, fencing_token token) = 0;

    /// The instance has failed its probes and has been sent a kill. A blocked
    /// handler can delay its exit.
    virtual void on_unhealthy(uint32_t /*slot*/, fencing_token /*token*/) {}

    virtual void on_stuck(uint32_t slot, fencing_token token) = 0;

    /// Called once for each start, when the state is destroyed and the slot is
    /// free. `kind` is `lost` for an instance that stopped on request.
    virtual void on_exited(uint32_t slot, fencing_token token, exit_kind kind,
                           std::string_view reason) = 0;
  };

  child_runner(state_machine_actor& owner, listener& receiver,
               std::shared_ptr<environment> env);

  ~child_runner();

  void start(uint32_t slot, const child_spec& spec, fencing_token token,
             generation child_generation, time_point now);

  /// Starts an instance that was held for names, unless it has been stopped.
  void launch_deferred_instance(uint32_t slot, fencing_token token);

  /// Does nothing if the slot is free.
  void stop(uint32_t slot, supervision::stop_mode mode, time_point now);

  /// Stops an instance, whose exit counts as `lost`. Kills it after `grace` or
  /// its `shutdown` timeout, whichever is shorter.
  void fence(uint32_t slot, duration grace, std::string reason, time_point now);

  /// Handles the queued events and expired timers. The owner calls this in each
  /// `advance`.
  void poll(time_point now);

  time_point get_next_deadline() const noexcept {
    return std::min(timers_.get_next_deadline(),
                    health_checker_.get_next_deadline());
  }

  /// Tells whether the slot has an instance whose exit is yet to be reported.
  bool is_occupied(uint32_t slot) const noexcept {
    return slot < slots_.size() && slots_[slot].phase != phase::free;
  }

  /// Returns a started actor, or null.
  const caf_compat::handle& get_actor(uint32_t slot) const {
    return slots_[slot].actor;
  }

  /// Returns the interface of a started actor, or null for a task.
  const actor_interface* get_interface(uint32_t slot) const {
    return slots_[slot].interface;
  }

private:
  enum class phase : uint8_t {
    free,
    /// The slot's timer, if set, is the `ready_within` deadline.
    starting,
    running,
    /// The slot's timer is the `shutdown` deadline.
    stopping,
    /// The slot's timer is the `stuck_after` deadline.
    killed,
  };

  /// Why the runner ends an instance. It replaces the instance's exit reason.
  struct exit_override {
    exit_kind kind;
    std::string reason;
  };

  /// The state that few instances need, allocated on demand.
  struct extended_state {
    /// Set for a task, and for a child with `ready_within`.
    std::shared_ptr<runtime::instance> instance;
    /// Set from `listener::defer_until_names_synced` until
    /// `launch_deferred_instance`.
    std::shared_ptr<runtime::instance> deferred_instance;
    std::jthread thread;
    /// Passed to the health checker once the instance is running.
    caf::message probe;
    std::optional<child_runner::exit_override> exit_override;
  };

  struct slot_state {
    fencing_token token{};
    std::shared_ptr<const child_options> options;
    caf_compat::handle actor;
    const actor_interface* interface = nullptr;
    caf_compat::prefetch_hints hints{};
    std::unique_ptr<extended_state> extended;
    child_runner::phase phase = phase::free;
    bool has_started = false;
    bool is_ready = false;

    extended_state& get_extended();

    bool is_terminating() const noexcept {
      return phase == phase::stopping || phase == phase::killed;
    }

    void prefetch() const {
      caf_compat::prefetch_actor(actor, hints);
    }
  };

  /// An operation that adds a job to CAF's scheduler, and is throttled.
  struct operation {
    uint32_t slot;
    fencing_token token;
    /// The instance to start. If null, the operation sends an exit message.
    std::shared_ptr<instance> instance_to_start{};
  };

  void launch(std::shared_ptr<instance> starting);

  /// Reports the exception that is being handled as the exit of `slot`.
  void fail_start(uint32_t slot);

  void on_event(child_event& received, time_point now);
  void try_finish_start(uint32_t slot, time_point now);
  void on_exit(uint32_t slot, const caf::error& reason);
  void on_timeout(uint32_t slot, time_point now);
  void on_unhealthy(uint32_t slot, std::string reason, time_point now);

  /// Only the first call for an instance has an effect.
  void set_exit_override(uint32_t slot, exit_kind kind, std::string reason);

  void stop_gracefully(uint32_t slot, duration max_timeout, time_point now);
  void kill(uint32_t slot, time_point now);
  void send_exit(uint32_t slot);
  void submit_operation(operation next);
  void execute_operation(operation& next);

  state_machine_actor& owner_;
  listener& listener_;
  std::shared_ptr<child_event_queue> events_;
  std::deque<slot_state> slots_;
  std::vector<child_event> batch_;
  util::timer_heap timers_;
  health_checker health_checker_;
  batch_throttle throttle_{owner_};
  std::deque<operation> pending_operations_;
};

} // namespace swactor::runtime
