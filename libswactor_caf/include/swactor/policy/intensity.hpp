#pragma once

#include "swactor/detail/fields.hpp"
#include "swactor/time.hpp"

#include <cstdint>

namespace swactor {

/// How many restarts are allowed in any period of a given length.
struct intensity {
  uint32_t restarts = 5;
  duration within = std::chrono::seconds{10};

  SWACTOR_FIELDS(restarts, within)
};

} // namespace swactor
