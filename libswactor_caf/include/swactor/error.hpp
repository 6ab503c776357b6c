#pragma once

#include "swactor/errc.hpp"

#include <caf/error.hpp>

#include <string>

namespace swactor {

/// Returns a readable message for any error, and "normal" for none.
std::string describe(const caf::error& error);

} // namespace swactor
