#pragma once

#include <caf/actor_control_block.hpp>
#include <caf/config.hpp>
#include <caf/fwd.hpp>
#include <caf/mailbox_element.hpp>

namespace swactor::caf_compat {

/// The scheduler worker that runs an actor. A null pointer selects any worker.
#if CAF_MAJOR_VERSION >= 1
using execution_context = caf::scheduler;
#else
using execution_context = caf::execution_unit;
#endif

using handle = caf::strong_actor_ptr;
using mailbox_element_ptr = caf::mailbox_element_ptr;

} // namespace swactor::caf_compat
