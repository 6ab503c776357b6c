#pragma once

// Supervision, within one process and across a cluster.

#include "swactor/load_config.hpp"
#include "swactor/local.hpp"
#include "swactor/node.hpp"
