#pragma once

// The types that the library's actors take and send. docs/supervision.md and
// docs/cluster.md list the messages.

#include "swactor/actor_interface.hpp"
#include "swactor/caf_compat/inspect.hpp"
#include "swactor/name_info.hpp"
#include "swactor/spec.hpp"
#include "swactor/status.hpp"

#include <caf/allowed_unsafe_message_type.hpp>

#ifndef SWACTOR_FIRST_TYPE_ID
/// The first of the 64 CAF type ids that the library keeps for itself. To move
/// them, set the CMake variable of this name, to the same value on all nodes.
#  define SWACTOR_FIRST_TYPE_ID 20000
#endif

namespace swactor {

namespace detail {

/// A task that one of the library's actors posts to another in the same
/// process.
struct posted_task {
  std::function<void()> run;
};

template <class T, class... Candidates>
concept one_of = (std::same_as<T, Candidates> || ...);

} // namespace detail

template <
  class Inspector,
  detail::one_of<tree_status, event, name_info, name_list, name_change> T>
SWACTOR_INSPECT_RESULT inspect(Inspector& inspector, T& value) {
  return caf_compat::inspect_encoded(inspector, value);
}

} // namespace swactor

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(swactor::any_actor)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(swactor::child_spec)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(swactor::detail::posted_task)

// CAF's macros count with __COUNTER__, of which a pedantic clang warns.
#ifdef __clang__
#  pragma clang diagnostic push
#  pragma clang diagnostic ignored "-Wc2y-extensions"
#endif

// The order determines the type ids on the wire: append only.
CAF_BEGIN_TYPE_ID_BLOCK(swactor, SWACTOR_FIRST_TYPE_ID)

CAF_ADD_ATOM(swactor, swactor::detail, hello_atom, "sw_hello")
CAF_ADD_ATOM(swactor, swactor::detail, packet_atom, "sw_packet")
CAF_ADD_ATOM(swactor, swactor::detail, command_atom, "sw_command")
CAF_ADD_ATOM(swactor, swactor::detail, wake_atom, "sw_wake")
CAF_ADD_ATOM(swactor, swactor::detail, exit_request_atom, "sw_exit")

CAF_ADD_ATOM(swactor, swactor, add_child_atom, "sw_add")
CAF_ADD_ATOM(swactor, swactor, remove_child_atom, "sw_remove")
CAF_ADD_ATOM(swactor, swactor, start_child_atom, "sw_start")
CAF_ADD_ATOM(swactor, swactor, stop_child_atom, "sw_stop")
CAF_ADD_ATOM(swactor, swactor, kill_child_atom, "sw_kill")
CAF_ADD_ATOM(swactor, swactor, status_atom, "sw_status")
CAF_ADD_ATOM(swactor, swactor, observe_atom, "sw_observe")
CAF_ADD_ATOM(swactor, swactor, register_atom, "sw_reg")
CAF_ADD_ATOM(swactor, swactor, unregister_atom, "sw_unreg")
CAF_ADD_ATOM(swactor, swactor, lookup_atom, "sw_lookup")
CAF_ADD_ATOM(swactor, swactor, consistent_atom, "sw_consist")
CAF_ADD_ATOM(swactor, swactor, list_atom, "sw_list")
CAF_ADD_ATOM(swactor, swactor, watch_atom, "sw_watch")
CAF_ADD_ATOM(swactor, swactor, unwatch_atom, "sw_unwatch")

CAF_ADD_TYPE_ID(swactor, (swactor::errc))
CAF_ADD_TYPE_ID(swactor, (swactor::any_actor))
CAF_ADD_TYPE_ID(swactor, (swactor::child_spec))
CAF_ADD_TYPE_ID(swactor, (swactor::detail::posted_task))
CAF_ADD_TYPE_ID(swactor, (swactor::event))
CAF_ADD_TYPE_ID(swactor, (swactor::name_change))
CAF_ADD_TYPE_ID(swactor, (swactor::name_info))
CAF_ADD_TYPE_ID(swactor, (swactor::name_list))
CAF_ADD_TYPE_ID(swactor, (swactor::tree_status))

CAF_END_TYPE_ID_BLOCK(swactor)
// clang-format on

#ifdef __clang__
#  pragma clang diagnostic pop
#endif
