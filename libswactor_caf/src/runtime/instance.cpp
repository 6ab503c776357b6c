#include "runtime/instance.hpp"

#include "swactor/child_context.hpp"
#include "util/error.hpp"

#include <caf/sec.hpp>

namespace swactor::runtime {

namespace {

caf::error get_current_exception_error() {
  return caf::make_error(caf::sec::runtime_error,
                         util::get_current_exception_message());
}

} // namespace

void instance::start_actor(std::shared_ptr<instance> self,
                           caf_compat::execution_context* context) {
  auto& starting = *self;
  starting.self_ = std::move(self);
  starting.submit(starting.events->env->system, context);
}

void instance::release() noexcept {
  auto released = std::move(self_);
}

void instance::run(caf_compat::execution_context* context,
                   size_t max_throughput) {
  // The child's constructor may already change `ready_state`.
  bool is_awaited = ready_state != readiness::not_awaited;
  caf_compat::handle actor;
  caf::error error;
  try {
    caf::actor_config config{context};
    caf_compat::use_priority_mailbox(config);
    actor = factory->make(child_context{self_}, config);
  } catch (...) {
    error = get_current_exception_error();
  }
  const auto* interface = factory->accepts();
  factory = nullptr;
  if (!actor)
    return events->push({.type = child_event::kind::exited,
                         .slot = slot,
                         .error = std::move(error)},
                        context);
  caf_compat::keep_exception_text(actor);
  bool is_detached = caf_compat::is_detached(actor);
  caf_compat::attach_destruction_monitor(
    actor, [queue = events, index = slot, is_detached](
             caf::error reason, caf_compat::execution_context* exit_context) {
      queue->push({.type = child_event::kind::exited,
                   .slot = index,
                   .error = std::move(reason)},
                  is_detached ? nullptr : exit_context);
    });
  if (is_awaited)
    actor->get()->attach_functor(
      [self = self_] { self->ready_state = readiness::stale; });
  if (is_detached) {
    events->push({child_event::kind::spawned, slot, 0, actor, interface},
                 context);
    launch_detached(actor, context);
  } else if (caf_compat::initialise_actor(actor, context)) {
    // Pushed before the actor can run, so that `started` precedes `exited`.
    events->push({child_event::kind::started,
                  slot,
                  0,
                  actor,
                  interface,
                  {},
                  caf_compat::get_prefetch_hints(actor)},
                 context);
    caf_compat::release_to_scheduler(actor, context, max_throughput);
  }
}

void instance::launch_detached(const caf_compat::handle& actor,
                               caf_compat::execution_context* context) {
  // The actor initialises on its own thread, and only then answers a request.
  auto requester = caf_compat::make_inline_actor(
    events->env->system,
    [self = self_](caf_compat::mailbox_element_ptr response,
                   caf_compat::execution_context*) {
      if (!response->content().match_elements<caf::error>())
        self->push_event(child_event::kind::started);
    });
  if (caf_compat::launch_detached(actor, context))
    caf_compat::send(requester, actor, caf_compat::make_info_request(), nullptr,
                     caf::make_message_id(1).with_high_priority());
}

std::jthread instance::start_task(std::shared_ptr<instance> self) try {
  return std::jthread{[self = std::move(self)](const std::stop_token& stop) {
    self->push_event(child_event::kind::started);
    caf::error result;
    try {
      result = self->factory->run(child_context{self}, stop);
    } catch (...) {
      result = get_current_exception_error();
    }
    self->factory = nullptr;
    self->ready_state = readiness::stale;
    self->push_event(child_event::kind::exited, std::move(result));
  }};
} catch (const std::system_error& error) {
  throw util::error_exception{errc::start_failed, "cannot create a thread: {}",
                              error.what()};
}

} // namespace swactor::runtime
