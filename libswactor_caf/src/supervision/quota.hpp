#pragma once

#include "swactor/spec.hpp"
#include "util/error.hpp"

#include <expected>

namespace swactor::supervision {

/// The limits on all trees of a cluster together, and likewise on all trees of
/// one node. Supervisors, replicas and the children of pools count.
inline constexpr uint64_t max_child_count = uint64_t{1} << 20;
inline constexpr uint64_t max_spec_bytes = uint64_t{128} << 20;

/// The share of those limits that a set of children takes.
struct quota_usage {
  uint64_t child_count = 0;
  /// The size of their names and encoded options.
  uint64_t spec_bytes = 0;

  quota_usage& operator+=(const quota_usage& other) noexcept {
    child_count += other.child_count;
    spec_bytes += other.spec_bytes;
    return *this;
  }

  quota_usage& operator-=(const quota_usage& other) noexcept {
    child_count -= other.child_count;
    spec_bytes -= other.spec_bytes;
    return *this;
  }
};

/// Computes the usage of specs without expanding their replicas.
class quota_meter {
public:
  /// Measures one child, without its replicas and its children.
  quota_usage measure_child(const child_spec& spec);

  /// Measures `spec` with its replicas and its descendants.
  quota_usage measure_tree(const child_spec& spec);

  quota_usage measure_tree(const supervisor_spec& root);

private:
  /// One-entry cache, since siblings often share their options.
  std::shared_ptr<const child_options> cached_options_;
  uint64_t cached_bytes_ = 0;
};

/// Returns an `errc::invalid_spec` error if `total` exceeds a limit.
std::expected<void, util::error> check_quota(const quota_usage& total);

} // namespace swactor::supervision
