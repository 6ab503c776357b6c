#pragma once

#include "swactor/spec.hpp"
#include "util/qualified_name.hpp"
#include "util/strings.hpp"

#include <format>
#include <functional>
#include <utility>

namespace swactor::supervision {

/// The limit on the replicas of one child, and of all children in one spec.
inline constexpr uint32_t max_replicas = 1'000'000;

/// Calls `visit` with each replica of `spec`, or with `spec` if it has none.
/// The options of a replica omit the replica count, so that a change of the
/// count changes none of the remaining replicas.
template <class Visit>
void for_each_replica(const child_spec& spec, Visit visit) {
  if (!spec.options().replicas)
    return visit(spec);
  auto options = spec.options();
  auto count = std::exchange(options.replicas, std::nullopt).value_or(0);
  options.replica_of = spec.name();
  auto model = child_spec{"", std::move(options)}.code(spec.code());
  util::qualified_name name{spec.name()};
  for (uint32_t i = 0; i < count; ++i)
    visit(model.named(std::format("{}-{}{}", name.name, i, name.suffix)));
}

/// Calls `visit` with each child of `spec`, with replicas expanded.
template <class Visit>
void for_each_declared_child(const supervisor_spec& spec, Visit visit) {
  for (const auto& member : spec.children())
    for_each_replica(member, std::ref(visit));
}

} // namespace swactor::supervision
