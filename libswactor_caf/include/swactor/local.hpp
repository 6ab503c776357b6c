#pragma once

// Supervision within one process, which needs CAF core alone.

#include "swactor/error.hpp"
#include "swactor/supervisor.hpp"
#include "swactor/text.hpp"
