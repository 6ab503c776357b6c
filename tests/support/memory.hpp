#pragma once

#include <malloc.h>

#include <cstddef>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" size_t __sanitizer_get_current_allocated_bytes();
#endif

namespace swactor::test {

/// Returns the bytes that all threads of this process have allocated and not
/// freed.
inline ptrdiff_t get_allocated_bytes() {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return static_cast<ptrdiff_t>(__sanitizer_get_current_allocated_bytes());
#else
  auto usage = mallinfo2();
  return static_cast<ptrdiff_t>(usage.uordblks + usage.hblkhd);
#endif
}

/// Calls `iteration` `count` times to warm up, and `count` more times. Returns
/// the mean growth of the heap, in bytes, in each of the later calls.
ptrdiff_t measure_heap_growth(ptrdiff_t count, auto iteration) {
  for (ptrdiff_t index = 0; index < count; ++index)
    iteration();
  auto before = get_allocated_bytes();
  for (ptrdiff_t index = 0; index < count; ++index)
    iteration();
  return (get_allocated_bytes() - before) / count;
}

} // namespace swactor::test
