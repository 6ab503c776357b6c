#pragma once

#include "runtime/state_machine_actor.hpp"

namespace swactor::node_impl {

using caf_compat::handle;

/// A strong handle to a local actor that implements `Inbox`. An inbox is an
/// interface whose member functions are the messages that the actor accepts
/// from its own node.
template <class Inbox>
struct inbox_ref {
  /// Calls `method` on the actor's thread, unless `actor` is null or has quit.
  template <class... Params>
  void post(void (Inbox::*method)(Params...),
            std::remove_cvref_t<Params>... args) const {
    runtime::state_machine_actor::post(
      actor, [receiver = inbox, method, ... args = std::move(args)]() mutable {
        (receiver->*method)(std::move(args)...);
      });
  }

  handle actor;
  Inbox* inbox = nullptr;
};

} // namespace swactor::node_impl
