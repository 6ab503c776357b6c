#pragma once

#include <tuple>

/// Lists a struct's members for serialization. The list is the format on disk
/// and on the wire: append to it, and never reorder or remove an entry.
#define SWACTOR_FIELDS(...)                                                    \
  auto fields() {                                                              \
    return std::tie(__VA_ARGS__);                                              \
  }                                                                            \
  auto fields() const {                                                        \
    return std::tie(__VA_ARGS__);                                              \
  }
