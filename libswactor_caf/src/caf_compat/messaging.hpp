#pragma once

#include "caf_compat/types.hpp"
#include "swactor/time.hpp"

#include <caf/expected.hpp>
#include <caf/message.hpp>

#if CAF_MAJOR_VERSION >= 1
#  include <caf/disposable.hpp>
#endif

#include <algorithm>
#include <functional>

namespace swactor::caf_compat {

/// Limits `timeout` so that adding it to any clock's time cannot overflow.
constexpr duration clamp_timeout(duration timeout) noexcept {
  return std::clamp<duration>(timeout, {}, std::chrono::years{100});
}

// -- sending ------------------------------------------------------------------

mailbox_element_ptr make_mailbox_element(handle sender, caf::message_id id,
                                         caf::message content);

/// Moves the content out of `element`.
caf::message take_content(caf::mailbox_element& element);

/// @param sender Must not be null if `receiver` may be remote: an anonymous
///               message of an unknown type crashes the receiving node.
void send(handle sender, const handle& receiver, caf::message content,
          execution_context* context = nullptr,
          caf::message_id id = caf::make_message_id());

/// Delivers `element` to `receiver`, with its sender and id unchanged.
inline void forward(const handle& receiver, mailbox_element_ptr element,
                    execution_context* context = nullptr) {
  receiver->get()->enqueue(std::move(element), context);
}

/// Sends a request, and blocks until the response arrives or `timeout` passes.
caf::expected<caf::message> request_blocking(caf::actor_system& system,
                                             const handle& receiver,
                                             duration timeout,
                                             caf::message content);

/// Returns the request that every initialised event-based actor answers.
caf::message make_info_request();

/// Ensures that the sender of the local `request` gets an error if the receiver
/// drops its response promise.
void detect_broken_promise(caf::actor_system& system,
                           caf::mailbox_element& request);

// -- timers -------------------------------------------------------------------

#if CAF_MAJOR_VERSION >= 1
using timer = caf::disposable;
#else
/// CAF 0.17 cannot cancel a delayed message, and drops it with the system.
struct timer {
  void dispose() {}
};
#endif

timer send_after(caf::actor_system& system, duration delay, handle receiver,
                 caf::message content);

/// Calls `action` on the clock's thread, where it must not set another timer.
void call_after(caf::actor_system& system, duration delay,
                std::function<void()> action);

// -- actors without a mailbox -------------------------------------------------

using message_sink =
  std::function<void(mailbox_element_ptr, execution_context*)>;

/// Makes an actor that passes each message to `sink`, on the sender's thread.
handle make_inline_actor(caf::actor_system& system, message_sink sink);

/// Ends an inline actor, which fires its monitors and unregisters it.
void end_inline_actor(const handle& actor, caf::error reason);

} // namespace swactor::caf_compat
