#pragma once

#include "swactor/time.hpp"

#include <caf/actor.hpp>
#include <caf/expected.hpp>
#include <caf/message.hpp>

namespace swactor::runtime {

/// Fails with `errc::refused` while the calling thread runs one of the
/// library's actors, as in a strategy or a `rank` function. These actors wait
/// for each other, so a blocking call there would stall or deadlock them.
/// @param timeout The longest that the call would block. 0 is always allowed.
caf::error check_may_block(duration timeout = forever);

/// Sends a request to one of the library's actors, which always reply, and
/// blocks until the reply arrives.
caf::expected<caf::message> request_library_actor(const caf::actor& receiver,
                                                  caf::message request);

} // namespace swactor::runtime
