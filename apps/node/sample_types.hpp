#pragma once

#include "swactor/factories.hpp"

#include <filesystem>

namespace swactor::cli {

/// Returns the child types `echo` and `journal`.
factories make_sample_types();

} // namespace swactor::cli
