#include "runtime/child_runner.hpp"

#include "caf_compat/core.hpp"
#include "runtime/error.hpp"
#include "util/assert.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <caf/system_messages.hpp>

#include <format>
#include <functional>

namespace swactor::runtime {

namespace {

/// An actor is prefetched this many operations before its own.
constexpr uint32_t prefetch_distance = 4;

bool is_clean_exit(const caf::error& reason) {
  return !reason || reason == caf::exit_reason::user_shutdown;
}

} // namespace

child_runner::extended_state& child_runner::slot_state::get_extended() {
  if (!extended)
    extended = std::make_unique<extended_state>();
  return *extended;
}

child_runner::child_runner(state_machine_actor& owner, listener& receiver,
                           std::shared_ptr<environment> env)
  : owner_(owner),
    listener_(receiver),
    events_(std::make_shared<child_event_queue>(owner.ctrl(), std::move(env))),
    health_checker_(owner, events_,
                    std::bind_front(&child_runner::on_unhealthy, this)) {}

child_runner::~child_runner() {
  events_->close();
}

void child_runner::start(uint32_t slot, const child_spec& spec,
                         fencing_token token, generation child_generation,
                         time_point now) {
  auto& state = util::get_or_create(slots_, slot);
  state.phase = phase::starting;
  state.token = token;
  state.options = spec.shared_options();
  auto starting = std::make_shared<instance>();
  starting->name = spec.name();
  starting->events = events_;
  starting->token = token;
  starting->generation = child_generation;
  starting->slot = slot;
  const auto& options = spec.options();
  if (options.ready_within) {
    starting->ready_state = instance::readiness::awaited;
    state.get_extended().instance = starting;
    timers_.set(slot, util::add_saturating(now, *options.ready_within));
  }
  try {
    starting->factory = events_->env->factories.resolve(spec);
    if (options.health)
      state.get_extended().probe = options.health->probe
                                     ? caf::make_message(*options.health->probe)
                                     : starting->factory->probe();
  } catch (...) {
    return fail_start(slot);
  }
  if (starting->factory->needs_current_names()
      && listener_.defer_until_names_synced(slot, token))
    state.get_extended().deferred_instance = std::move(starting);
  else
    launch(std::move(starting));
}

void child_runner::launch_deferred_instance(uint32_t slot,
                                            fencing_token token) {
  if (auto& state = slots_[slot];
      state.token == token && state.get_extended().deferred_instance)
    launch(std::move(state.extended->deferred_instance));
}

void child_runner::launch(std::shared_ptr<instance> starting) {
  auto slot = starting->slot;
  if (starting->factory->accepts() != nullptr)
    return submit_operation({slot, starting->token, std::move(starting)});
  auto& extended = slots_[slot].get_extended();
  extended.instance = starting;
  try {
    extended.thread = instance::start_task(std::move(starting));
  } catch (...) {
    fail_start(slot);
  }
}

void child_runner::fail_start(uint32_t slot) {
  events_->push(
    {.type = child_event::kind::exited,
     .slot = slot,
     .error = to_caf_error(util::error{
       errc::start_failed, util::get_current_exception_message()})});
}

void child_runner::stop(uint32_t slot, supervision::stop_mode mode,
                        time_point now) {
  if (!is_occupied(slot))
    return;
  // Siblings stop in reverse order, and mostly have neighbouring slots.
  if (slot >= prefetch_distance && pending_operations_.empty())
    slots_[slot - prefetch_distance].prefetch();
  if (mode == supervision::stop_mode::graceful)
    return stop_gracefully(slot, forever, now);
  set_exit_override(slot, exit_kind::failure, "killed");
  kill(slot, now);
}

void child_runner::fence(uint32_t slot, duration grace, std::string reason,
                         time_point now) {
  set_exit_override(slot, exit_kind::lost, std::move(reason));
  stop_gracefully(slot, grace, now);
}

void child_runner::poll(time_point now) {
  events_->take_all(batch_);
  for (auto& received : batch_)
    on_event(received, now);
  batch_.clear();
  while (auto slot = timers_.pop_due(now))
    on_timeout(*slot, now);
  health_checker_.poll(now);
  for (; !pending_operations_.empty() && throttle_.try_acquire();
       pending_operations_.pop_front()) {
    // The actor's memory is no longer cached, and sending would stall on it.
    if (pending_operations_.size() > prefetch_distance)
      slots_[pending_operations_[prefetch_distance].slot].prefetch();
    execute_operation(pending_operations_.front());
  }
  // No operation can run until the throttle wakes the owner. One wakeup for all
  // events of a batch costs far less than one for each event.
  if (!pending_operations_.empty())
    events_->suppress_scheduler_wakeups();
}

void child_runner::on_event(child_event& received, time_point now) {
  if (received.type == child_event::kind::probe_answered)
    return health_checker_.on_response(received, now);
  auto& state = slots_[received.slot];
  if (state.phase == phase::free
      || (received.tag != 0 && received.tag != std::to_underlying(state.token)))
    return;
  if (received.type == child_event::kind::exited)
    return on_exit(received.slot, received.error);
  if (received.actor) {
    state.actor = std::move(received.actor);
    state.interface = received.interface;
    state.hints = received.hints;
    if (state.is_terminating())
      send_exit(received.slot);
  }
  if (received.type == child_event::kind::spawned
      || state.phase != phase::starting)
    return;
  if (received.type == child_event::kind::started) {
    state.has_started = true;
    listener_.on_started(received.slot, state.token);
  } else {
    state.is_ready = true;
  }
  try_finish_start(received.slot, now);
}

void child_runner::try_finish_start(uint32_t slot, time_point now) {
  auto& state = slots_[slot];
  const auto& options = *state.options;
  // An initialiser may call `ready()` before it returns.
  if (!state.has_started || (options.ready_within && !state.is_ready))
    return;
  state.phase = phase::running;
  timers_.cancel(slot);
  if (options.health)
    health_checker_.add(slot, state.actor, *options.health,
                        std::move(state.extended->probe), now);
  if (options.ready_within)
    listener_.on_ready(slot, state.token);
}

void child_runner::on_exit(uint32_t slot, const caf::error& reason) {
  timers_.cancel(slot);
  health_checker_.remove(slot);
  auto state = std::exchange(slots_[slot], {});
  auto kind = exit_kind::failure;
  std::string text;
  if (state.extended && state.extended->exit_override) {
    kind = state.extended->exit_override->kind;
    text = state.extended->exit_override->reason;
  } else if (state.is_terminating()
             && (is_clean_exit(reason) || reason == caf::exit_reason::kill)) {
    kind = exit_kind::lost;
    text = "shutdown";
  } else if (is_clean_exit(reason) && state.options->ready_within
             && !state.is_ready) {
    text = "the child exited before it was ready";
  } else {
    kind = is_clean_exit(reason) ? exit_kind::clean : exit_kind::failure;
    text = describe(reason);
  }
  state.actor = nullptr;
  if (state.extended && state.extended->thread.joinable())
    state.extended->thread.join();
  listener_.on_exited(slot, state.token, kind, util::truncate_utf8(text));
}

void child_runner::on_timeout(uint32_t slot, time_point now) {
  auto& state = slots_[slot];
  if (state.phase == phase::starting) {
    set_exit_override(slot, exit_kind::failure,
                      std::format("the child was not ready within {}",
                                  to_string(*state.options->ready_within)));
    stop_gracefully(slot, forever, now);
  } else if (state.phase == phase::stopping) {
    set_exit_override(slot, exit_kind::failure,
                      "killed, since it did not stop within its deadline");
    kill(slot, now);
  } else {
    SWACTOR_ASSERT(state.phase == phase::killed);
    listener_.on_stuck(slot, state.token);
  }
}

void child_runner::on_unhealthy(uint32_t slot, std::string reason,
                                time_point now) {
  set_exit_override(slot, exit_kind::failure, std::move(reason));
  kill(slot, now);
  listener_.on_unhealthy(slot, slots_[slot].token);
}

void child_runner::set_exit_override(uint32_t slot, exit_kind kind,
                                     std::string reason) {
  if (auto& stored = slots_[slot].get_extended().exit_override; !stored)
    stored = {kind, std::move(reason)};
}

void child_runner::stop_gracefully(uint32_t slot, duration max_timeout,
                                   time_point now) {
  auto& state = slots_[slot];
  auto timeout =
    std::min(max_timeout,
             state.options->shutdown.value_or(child_options::default_shutdown));
  if (timeout == duration::zero() || state.phase == phase::killed)
    return kill(slot, now);
  if (state.phase == phase::stopping)
    return timers_.set(slot, std::min(timers_.get_deadline(slot),
                                      util::add_saturating(now, timeout)));
  state.phase = phase::stopping;
  timers_.set(slot, util::add_saturating(now, timeout));
  send_exit(slot);
}

void child_runner::kill(uint32_t slot, time_point now) {
  auto& state = slots_[slot];
  if (std::exchange(state.phase, phase::killed) == phase::killed)
    return;
  timers_.set(slot, util::add_saturating(now, state.options->stuck_after));
  send_exit(slot);
}

void child_runner::send_exit(uint32_t slot) {
  health_checker_.remove(slot);
  auto& state = slots_[slot];
  if (state.extended && state.extended->deferred_instance)
    std::exchange(state.extended->deferred_instance, nullptr)
      ->push_event(child_event::kind::exited);
  if (state.extended && state.extended->instance) {
    state.extended->instance->ready_state = instance::readiness::stale;
    state.extended->thread.request_stop();
  }
  // If the actor does not exist yet, `on_event` sends the exit message.
  if (state.actor)
    submit_operation({slot, state.token});
}

void child_runner::submit_operation(operation next) {
  if (pending_operations_.empty() && throttle_.try_acquire())
    execute_operation(next);
  else
    pending_operations_.push_back(std::move(next));
}

void child_runner::execute_operation(operation& next) {
  if (next.instance_to_start)
    return instance::start_actor(std::move(next.instance_to_start),
                                 owner_.context());
  const auto& state = slots_[next.slot];
  if (state.token != next.token)
    return;
  // A graceful exit message queues behind the backlog; a kill overtakes it.
  if (state.phase == phase::killed)
    return caf_compat::send_kill(owner_.address(), state.actor,
                                 owner_.context());
  caf_compat::send(nullptr, state.actor,
                   caf::make_message(caf::exit_msg{
                     owner_.address(), caf::exit_reason::user_shutdown}),
                   owner_.context());
}

} // namespace swactor::runtime
