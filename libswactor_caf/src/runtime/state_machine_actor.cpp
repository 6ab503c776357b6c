#include "runtime/state_machine_actor.hpp"

#include "caf_compat/core.hpp"

#include <thread>

namespace swactor::runtime {

void state_machine_actor::post(const caf_compat::handle& target,
                               std::function<void()> task) {
  caf_compat::send(nullptr, target,
                   caf::make_message(detail::posted_task{std::move(task)}));
}

void state_machine_actor::wake(const caf_compat::handle& target,
                               caf_compat::execution_context* context) {
  caf_compat::send(nullptr, target, caf::make_message(detail::wake_atom_v),
                   context);
}

void state_machine_actor::advance_now(time_point now) {
  record_progress();
  if (now >= timer_deadline_)
    timer_deadline_ = never;
  // CAF's timers are expensive, so a timer that fires early enough is kept.
  if (auto next = advance(now); next < timer_deadline_ && !is_finished_) {
    timer_deadline_ = next;
    timer_.dispose();
    timer_ = caf_compat::send_after(system(), std::max(next, now) - now, ctrl(),
                                    caf::make_message(detail::wake_atom_v));
  }
}

void state_machine_actor::schedule_advance() {
  if (!std::exchange(is_wakeup_pending_, true))
    wake(ctrl(), context());
}

void state_machine_actor::on_wake() {
  constexpr duration spin_duration = std::chrono::microseconds{200};
  is_wakeup_pending_ = false;
  auto now = boot_clock::now();
  advance_now(now);
  if (is_spinning_enabled_ && !is_finished_
      && now < std::exchange(last_wakeup_time_, now) + spin_duration)
    while (!has_pending_messages() && boot_clock::now() < now + spin_duration)
      std::this_thread::yield();
}

responder state_machine_actor::make_responder() {
  record_progress();
  return current_message_id().is_request() ? responder{make_response_promise()}
                                           : responder{};
}

void state_machine_actor::send_message(const caf_compat::handle& receiver,
                                       caf::message content) {
  caf_compat::send(ctrl(), receiver, std::move(content), context());
}

void state_machine_actor::monitor_actor(const caf_compat::handle& target,
                                        std::function<void()> task) {
  target->get()->attach_functor([self = address(), task = std::move(task)] {
    post(caf::actor_cast<handle>(self), task);
  });
}

void state_machine_actor::finish(caf::error reason) {
  is_finished_ = true;
  timer_.dispose();
  quit(std::move(reason));
}

caf::message_handler state_machine_actor::make_handlers() {
  // For a handler that returns nothing, CAF allocates a response and drops it.
  using no_response = caf::delegated<caf::message>;
  caf::message_handler common_handlers{
    [this](detail::wake_atom) {
      on_wake();
      return no_response{};
    },
    [this](detail::posted_task& task) {
      record_progress();
      if (task.run)
        task.run();
      schedule_advance();
      return no_response{};
    },
  };
  schedule_advance();
  return common_handlers.or_else(get_handlers());
}

} // namespace swactor::runtime
