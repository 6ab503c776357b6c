#pragma once

// The steps of `spawn` and of a kill, for local event-based actors. A
// supervisor performs them separately, so that it can monitor an actor before
// its launch.

#include "caf_compat/types.hpp"

#include <caf/event_based_actor.hpp>

#include <array>

namespace swactor::caf_compat {

/// Makes urgent messages overtake the whole backlog of an actor that is
/// constructed from `config`.
void use_priority_mailbox(caf::actor_config& config);

/// Puts the message of an exception into the exit reason of `actor` and not on
/// the console, unless `actor` has its own exception handler.
void keep_exception_text(const handle& actor);

inline bool is_detached(const handle& actor) {
  return actor->get()->getf(caf::abstract_actor::is_detached_flag);
}

/// Runs the initialiser of a constructed actor on the calling worker. Returns
/// false if the actor has exited; otherwise `release_to_scheduler` must follow.
bool initialise_actor(const handle& actor, execution_context* context);

/// Makes an initialised actor schedulable. Messages that it already has are
/// handled on the calling worker.
void release_to_scheduler(const handle& actor, execution_context* context,
                          size_t max_throughput);

/// Starts the thread of a constructed, detached actor. If the thread cannot be
/// created, ends the actor with `errc::start_failed` and returns false.
bool launch_detached(const handle& actor, execution_context* context);

/// Kills `actor` ahead of its backlog, even while it awaits a response.
void send_kill(const caf::actor_addr& source, const handle& actor,
               execution_context* context);

/// The allocations outside an actor that CAF reads for each message. They are
/// only prefetched, so they may be stale.
using prefetch_hints = std::array<const void*, 2>;

/// Only the thread that runs `actor` may call this.
prefetch_hints get_prefetch_hints(const handle& actor);

/// Prefetches what handling a message reads, and the allocation that follows
/// the actor, which is usually its monitor.
void prefetch_actor(const handle& actor, const prefetch_hints& hints);

} // namespace swactor::caf_compat
