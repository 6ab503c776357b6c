#pragma once

#include "swactor/error.hpp"
#include "util/error.hpp"

#include <caf/error.hpp>

namespace swactor::runtime {

caf::error to_caf_error(const util::error& cause);

/// @param default_code The code for an `error` that is not the library's.
util::error from_caf_error(const caf::error& error, errc default_code);

} // namespace swactor::runtime
