#include "caf_compat/actor_lifecycle.hpp"

#include "caf_compat/errors.hpp"
#include "caf_compat/messaging.hpp"
#include "caf_compat/monitors.hpp"
#include "util/error.hpp"

#include <caf/all.hpp>
#include <caf/detail/private_thread.hpp>

#include <format>

namespace swactor::caf_compat {

namespace {

caf::scheduled_actor& get_scheduled_actor(const handle& actor) {
  return *static_cast<caf::scheduled_actor*>(actor->get());
}

/// Exposes a protected member for which CAF has no getter.
struct exception_handler_access : caf::scheduled_actor {
  static constexpr auto member = &exception_handler_access::exception_handler_;
};

caf::error exception_to_error(caf::scheduled_actor* self,
                              std::exception_ptr& exception) {
  self->setf(is_exiting_flag);
  try {
    std::rethrow_exception(exception);
  } catch (...) {
    return caf::make_error(caf::sec::runtime_error,
                           util::get_current_exception_message());
  }
}

#if CAF_MAJOR_VERSION >= 1

void reschedule(caf::scheduled_actor& actor, execution_context* context) {
  actor.ref_resumable();
  context->schedule(&actor);
}

void interrupt_await(const handle&, execution_context*) {
  // CAF 1 handles an exit message during an `await`.
}

void discard_private_thread(caf::scheduled_actor&) {
  // The actor gets its thread object only once the thread has started.
}

#else

void reschedule(caf::scheduled_actor& actor, execution_context*) {
  actor.intrusive_ptr_add_ref_impl();
  actor.system().scheduler().enqueue(&actor);
}

/// During an `await`, CAF 0.17 skips every message but the response, even a
/// kill. It does read the queue for stream control, and calls `content` on the
/// actor's own thread, where this element ends the `await`. Its content is an
/// acknowledgement for no stream, which CAF ignores.
class await_interrupt final : public caf::mailbox_element {
public:
  explicit await_interrupt(caf::scheduled_actor& actor)
    : mailbox_element(nullptr,
                      caf::make_message_id().with_category(
                        caf::message_id::upstream_message_category),
                      {}),
      actor_(actor),
      payload_(caf::make_mailbox_element(
        nullptr, mid, {},
        caf::upstream_msg{{}, {}, caf::upstream_msg::ack_open{}})) {}

  caf::type_erased_tuple& content() override {
    if (actor_.current_mailbox_element() == this) {
      actor_.quit(caf::exit_reason::kill);
      // The skipped kill also aborts the actor's streams, if it has any.
      actor_.get_urgent_queue().flush_cache();
    }
    return payload_->content();
  }

  const caf::type_erased_tuple& content() const override {
    return payload_->content();
  }

  caf::message move_content_to_message() override {
    return payload_->move_content_to_message();
  }

  caf::message copy_content_to_message() const override {
    return payload_->copy_content_to_message();
  }

private:
  caf::scheduled_actor& actor_;
  mailbox_element_ptr payload_;
};

void interrupt_await(const handle& actor, execution_context* context) {
  auto& target = get_scheduled_actor(actor);
  target.enqueue(mailbox_element_ptr{new await_interrupt{target}}, context);
}

/// Exposes a protected member for which CAF has no getter.
struct private_thread_access : caf::scheduled_actor {
  static constexpr auto member = &private_thread_access::private_thread_;
};

/// Undoes a failed `launch`. Otherwise the thread object would keep the actor
/// alive, and the actor system's destructor would wait for the thread forever.
void discard_private_thread(caf::scheduled_actor& actor) {
  std::unique_ptr<caf::detail::private_thread> thread{
    std::exchange(actor.*private_thread_access::member, nullptr)};
  if (!thread)
    return;
  actor.system().dec_detached_threads();
  intrusive_ptr_release(actor.ctrl());
}

#endif

} // namespace

void keep_exception_text(const handle& actor) {
  using default_handler_type =
    decltype(&caf::scheduled_actor::default_exception_handler);
  auto& handler = get_scheduled_actor(actor).*exception_handler_access::member;
  if (const auto* function = handler.target<default_handler_type>();
      function != nullptr
      && *function == &caf::scheduled_actor::default_exception_handler)
    handler = exception_to_error;
}

bool initialise_actor(const handle& actor, execution_context* context) {
  auto& target = get_scheduled_actor(actor);
  target.register_at_system();
  return target.activate(context);
}

void release_to_scheduler(const handle& actor, execution_context* context,
                          size_t max_throughput) {
  auto& target = get_scheduled_actor(actor);
  if (!target.mailbox().try_block()
      && target.resume(context, max_throughput) == caf::resumable::resume_later)
    reschedule(target, context);
}

bool launch_detached(const handle& actor, execution_context* context) {
  auto& target = get_scheduled_actor(actor);
  try {
    target.launch(context, false, false);
    return true;
  } catch (...) {
    discard_private_thread(target);
    target.unsetf(caf::abstract_actor::is_detached_flag);
    target.quit(make_error(errc::start_failed,
                           std::format("cannot create a thread: {}",
                                       util::get_current_exception_message())));
    target.finalize();
    return false;
  }
}

void send_kill(const caf::actor_addr& source, const handle& actor,
               execution_context* context) {
  if (!actor)
    return;
  send(nullptr, actor,
       caf::make_message(caf::exit_msg{source, caf::exit_reason::kill}),
       context, caf::make_message_id(caf::message_priority::high));
  interrupt_await(actor, context);
}

prefetch_hints get_prefetch_hints(const handle& actor) {
  auto& behaviors = get_scheduled_actor(actor).bhvr_stack();
  if (behaviors.empty())
    return {};
  return {&behaviors.back(), behaviors.back().as_behavior_impl().get()};
}

void prefetch_actor(const handle& actor, const prefetch_hints& hints) {
  if (!actor)
    return;
  constexpr size_t size =
    sizeof(caf::actor_storage<caf::event_based_actor>) + 128;
  for (size_t offset = 0; offset < size; offset += CAF_CACHE_LINE_SIZE)
    __builtin_prefetch(reinterpret_cast<const char*>(actor.get()) + offset, 1);
  for (const auto* address : hints)
    __builtin_prefetch(address, 1);
  // Without this, GCC infers that the function is pure and removes its calls.
  asm volatile("");
}

} // namespace swactor::caf_compat
