#pragma once

#include "util/ids.hpp"

namespace swactor::coordination {

// Zero means "none" for both.

/// Identifies one leadership term, and exceeds all earlier epochs.
enum class epoch : uint64_t {};

/// Identifies one lease of one node. Unique, even across clusters.
enum class lease_id : uint64_t {};

} // namespace swactor::coordination
