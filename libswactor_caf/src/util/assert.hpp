#pragma once

#include <source_location>

/// Aborts the process unless `condition` holds, in release builds too. It is
/// for the library's own invariants: no input from a user, a peer or a disk may
/// be able to violate `condition`.
#define SWACTOR_ASSERT(condition)                                              \
  ((condition) ? void() : ::swactor::util::fail_assertion(#condition))

namespace swactor::util {

[[noreturn, gnu::cold]] void
fail_assertion(const char* condition,
               std::source_location location = std::source_location::current());

} // namespace swactor::util
