#pragma once

// Publishes a program's own actors with the same access control as its node.

#include "swactor/address.hpp"
#include "swactor/log.hpp"
#include "swactor/time.hpp"

#include <caf/actor.hpp>
#include <caf/actor_cast.hpp>
#include <caf/actor_system.hpp>
#include <caf/expected.hpp>

#include <memory>
#include <set>

namespace swactor {

/// The port of a published actor. Destroying the last copy closes the listener,
/// and leaves established connections open. Declare it after the actor system.
struct publication {
  uint16_t port = 0;
  std::shared_ptr<void> keeper;
};

namespace node_impl {

caf::expected<publication> publish_actor(const caf::strong_actor_ptr& actor,
                                         std::set<std::string> interface,
                                         const address& at, log_sink log);

caf::expected<caf::strong_actor_ptr>
connect_to_actor(caf::actor_system& system,
                 const std::set<std::string>& interface, const address& where,
                 duration timeout);

} // namespace node_impl

/// Publishes an actor with the mutual TLS that `init` was given. Without TLS it
/// serves only on loopback, and only this process's user and root, unless a
/// node in the same actor system has `insecure`. Port 0 selects a free port.
/// `log` receives a line for each rejected connection.
template <class Handle>
caf::expected<publication> publish(const Handle& actor, const address& at,
                                   log_sink log = {}) {
  return node_impl::publish_actor(
    caf::actor_cast<caf::strong_actor_ptr>(actor),
    actor ? actor.home_system().message_types(actor) : std::set<std::string>{},
    at, std::move(log));
}

/// Connects to a published actor, through the TLS that `init` was given, if
/// any. It blocks, for up to `timeout` at each step.
template <class Handle = caf::actor>
caf::expected<Handle> remote_actor(caf::actor_system& system,
                                   const address& where,
                                   duration timeout = std::chrono::seconds{5}) {
  auto found = node_impl::connect_to_actor(
    system, system.message_types(Handle{}), where, timeout);
  if (!found)
    return std::move(found.error());
  return caf::actor_cast<Handle>(std::move(*found));
}

} // namespace swactor
