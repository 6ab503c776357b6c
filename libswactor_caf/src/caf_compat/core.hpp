#pragma once

// The library's interface to CAF core, on every supported version of CAF.

#include "caf_compat/actor_lifecycle.hpp"
#include "caf_compat/errors.hpp"
#include "caf_compat/messaging.hpp"
#include "caf_compat/monitors.hpp"
#include "caf_compat/scheduling.hpp"
#include "swactor/caf_compat/inspect.hpp"
#include "swactor/caf_compat/spawn.hpp"
#include "util/error.hpp"
