#pragma once

#include "caf_compat/core.hpp"
#include "caf_compat/exit_trapping_actor.hpp"
#include "runtime/error.hpp"
#include "swactor/messages.hpp"
#include "util/error.hpp"
#include "util/thread_activity.hpp"

namespace swactor::runtime {

using caf_compat::handle;

/// Answers one request, from within the actor that received it. It does nothing
/// for an asynchronous message, whose sender an unexpected reply could kill.
class responder {
public:
  responder() = default;

  explicit responder(caf::response_promise promise)
    : promise_(std::move(promise)) {}

  /// Responds with `result` if it is an error, and otherwise with `values`.
  template <class... Values>
  void operator()(const util::error& result, Values&&... values) const {
    if (promise_ && result)
      promise_->deliver(to_caf_error(result));
    else if (promise_)
      promise_->deliver(caf::make_message(std::forward<Values>(values)...));
    promise_.reset();
  }

private:
  mutable std::optional<caf::response_promise> promise_;
};

/// An actor that drives a state machine: it feeds events in, and then calls
/// `advance`, which executes the effects.
class state_machine_actor : public caf_compat::exit_trapping_actor {
public:
  using caf_compat::exit_trapping_actor::exit_trapping_actor;

  /// Runs `task` inside `target`, which must be local, unless it has quit.
  static void post(const caf_compat::handle& target,
                   std::function<void()> task);

  /// Like `post`, for a `task` that takes the `Actor` as its argument.
  template <class Actor, class Task>
  static void post(const caf_compat::handle& target, Task task) {
    if (target)
      post(target, [self = static_cast<Actor*>(target->get()),
                    task = std::move(task)]() mutable { task(*self); });
  }

  /// Makes `target`, which must be local, advance.
  static void wake(const caf_compat::handle& target,
                   caf_compat::execution_context* context = nullptr);

protected:
  /// Returns the message handlers, which call `schedule_advance` where
  /// necessary.
  virtual caf::message_handler get_handlers() = 0;

  /// Executes the work that is due, and returns the deadline for the next call.
  virtual time_point advance(time_point now) = 0;

  /// Advances at once.
  void advance_now(time_point now = boot_clock::now());

  /// Advances once the messages that are waiting have been handled, so that
  /// their effects leave in batches.
  void schedule_advance();

  /// Defers the response to the current message.
  responder make_responder();

  /// Sends as this actor, which is safe across nodes.
  void send_message(const caf_compat::handle& receiver, caf::message content);

  /// Runs `task` inside this actor once `target` has exited. The monitor does
  /// not keep this actor alive.
  void monitor_actor(const caf_compat::handle& target,
                     std::function<void()> task);

  /// The peer of a sequential exchange, which has one message in flight.
  enum class peer_locality : uint8_t { none, in_this_process, remote };

  /// For an actor with a thread of its own. Children that start or stop in
  /// order would spend most of their time waiting for such threads to wake.
  /// Unless `peer` is `none`, the actor therefore spins briefly for the next
  /// message while its wakeups come in quick succession.
  void set_spin_wait(peer_locality peer) noexcept {
    is_spinning_enabled_ = peer != peer_locality::none;
  }

  void finish(caf::error reason = {});

  /// Reports to the watchdog that this actor handles messages. Each posted
  /// task, advance and `make_responder` calls this.
  void record_progress() const noexcept {
    if (activity_ != nullptr)
      activity_->record_progress();
  }

  /// Null unless a watchdog observes this actor.
  util::thread_activity* activity_ = nullptr;

private:
  caf::message_handler make_handlers() final;

  void on_wake();

  caf_compat::timer timer_;
  time_point timer_deadline_ = never;
  time_point last_wakeup_time_{};
  bool is_spinning_enabled_ = false;
  bool is_wakeup_pending_ = false;
  bool is_finished_ = false;
};

} // namespace swactor::runtime
