#pragma once

#include "swactor/errc.hpp"

#include <caf/error.hpp>
#include <caf/fwd.hpp>

#include <string>

namespace swactor::caf_compat {

/// Registers the library's message types and error codes with CAF.
void register_types(caf::actor_system_config& config);

caf::error make_error(errc code, std::string text);

/// Returns `errc::none` for an error that is not the library's.
errc get_errc(const caf::error& error);

/// Returns the name of the code of `error`, without its context.
std::string get_code_name(const caf::error& error);

/// Tells whether `error` is CAF's response for a receiver that has exited or is
/// unreachable. The receiver may have handled the request.
bool is_receiver_down(const caf::error& error);

} // namespace swactor::caf_compat
