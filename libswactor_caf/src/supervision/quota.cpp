#include "supervision/quota.hpp"

#include "util/codec.hpp"
#include "util/error.hpp"

#include <format>

namespace swactor::supervision {

quota_usage quota_meter::measure_child(const child_spec& spec) {
  if (cached_options_.get() != &spec.options()) {
    cached_options_ = spec.shared_options();
    cached_bytes_ = util::encode(spec.options()).size();
  }
  return {1, spec.name().size() + cached_bytes_};
}

quota_usage quota_meter::measure_tree(const child_spec& spec) {
  auto usage = measure_child(spec);
  if (const auto* nested = spec.supervisor()) {
    for (const auto& member : nested->children())
      usage += measure_tree(member);
  } else if (auto count = spec.options().replicas) {
    // A replica also has a numeric suffix, and the name again in `replica_of`.
    auto bytes = usage.spec_bytes + spec.name().size()
                 + std::formatted_size("-{}", *count);
    usage = {*count, *count * std::min(bytes, max_spec_bytes + 1)};
  }
  return usage;
}

quota_usage quota_meter::measure_tree(const supervisor_spec& root) {
  auto usage = measure_child(child_spec{}.named(root.name()));
  for (const auto& member : root.children())
    usage += measure_tree(member);
  return usage;
}

std::expected<void, util::error> check_quota(const quota_usage& total) {
  if (total.child_count > max_child_count)
    return std::unexpected{util::error{
      errc::invalid_spec,
      "all trees together would have {} children, and the limit is {}; "
      "lower 'replicas' or remove children",
      total.child_count, max_child_count}};
  if (total.spec_bytes > max_spec_bytes)
    return std::unexpected{util::error{
      errc::invalid_spec,
      "the specs of all children together would take {} bytes, and the "
      "limit is {} MiB; shorten 'args' or lower 'replicas'",
      total.spec_bytes, max_spec_bytes >> 20}};
  return {};
}

} // namespace swactor::supervision
