#include "supervision/restart_policy.hpp"

#include "util/qualified_name.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <format>

namespace swactor::supervision {

namespace {

/// The delays before a node retries a failed root. The root's own backoff is
/// not used, since it may be zero.
constexpr backoff root_retry_backoff{.base = std::chrono::milliseconds{500},
                                     .max = std::chrono::seconds{30}};

std::string format_intensity(intensity limit) {
  return std::format("{} {} in {}", limit.restarts,
                     limit.restarts == 1 ? "restart" : "restarts",
                     to_string(limit.within));
}

/// A strategy uses the names of the spec, which have no `@node` suffix.
std::string_view get_unqualified_name(const child& target) {
  return util::qualified_name{target.get_name()}.name;
}

} // namespace

std::expected<void, util::error>
restart_policy::create_strategy(child& supervisor) try {
  auto& state = *supervisor.supervisor;
  const auto& options = supervisor.spec.supervisor()->options();
  state.strategy = strategies_.make(options.strategy, options.strategy_args);
  state.ties_siblings = state.strategy->ties_siblings();
  state.restarts_lost_children = state.strategy->restarts_lost_children();
  return {};
} catch (...) {
  return std::unexpected{
    util::error{errc::invalid_spec, util::get_current_exception_message()}};
}

restart_decision restart_policy::decide_restart(child& target, exit_kind kind,
                                                duration uptime,
                                                time_point now) {
  using enum decision::verb;
  if (!needs_restart(target.spec.options().restart, kind))
    return {leave};
  bool is_charged = kind != exit_kind::lost;
  const auto& backoff_policy = get_backoff(target);
  if (is_charged)
    target.failure_count =
      backoff_policy.count_failure(target.failure_count, uptime);
  auto result =
    invoke_strategy(target, {get_unqualified_name(target), kind, target.reason,
                             now, uptime, target.failure_count});
  if (!is_charged || result.action == leave || result.action == give_up)
    return result;
  if (result.action == restart) {
    if (auto charged = try_count_restart(target, now); !charged)
      return {give_up, std::move(charged.error())};
    auto& parent = table_.get_parent(target);
    if (!parent.supervisor->window.try_record_restart(now)) {
      auto limit = parent.spec.supervisor()->options().intensity;
      result = {escalate, std::format("exceeded {}", format_intensity(limit))};
    }
  }
  // An escalation is charged too, since the supervisor's restart follows it.
  ++target.counted_restart_count;
  if (has_stored_counts(target))
    effects_.save_child(target);
  if (result.action == restart && !result.delay && target.failure_count > 1)
    result.delay = backoff_policy.delay(target.failure_count,
                                        static_cast<uint32_t>(rng_() << 1));
  return result;
}

std::vector<child*> restart_policy::get_eviction_group(child& target,
                                                       std::string_view reason,
                                                       duration uptime,
                                                       time_point now) {
  return invoke_strategy(target, {get_unqualified_name(target), exit_kind::lost,
                                  reason, now, uptime, target.failure_count})
    .group;
}

duration restart_policy::record_root_failure(child& root) {
  root.failure_count = root_retry_backoff.count_failure(root.failure_count, {});
  // The saturating increment gives the first failure a delay too.
  return root_retry_backoff.delay(
    std::max(root.failure_count, root.failure_count + 1));
}

const backoff& restart_policy::get_backoff(const child& target) const {
  if (const auto& child_backoff = target.spec.options().backoff)
    return *child_backoff;
  return table_.get_parent(target).spec.supervisor()->options().backoff;
}

bool restart_policy::has_stored_counts(const child& target) const {
  return table_.is_owned_by_node()
         && (target.spec.options().max_restarts
             || get_backoff(target).limit != backoff::no_limit);
}

bool restart_policy::needs_start_record(const child& target) const {
  return table_.is_owned_by_node()
         && (target.is_temporary()
             || !table_.get_parent(target).supervisor->restarts_lost_children);
}

restart_decision restart_policy::invoke_strategy(child& target,
                                                 const child_exit& exit) {
  auto& parent = table_.get_parent(target);
  auto list_siblings = [this, &parent] {
    siblings::list result;
    table_.for_each_child(parent, [&result](const child& sibling) {
      result.push_back({get_unqualified_name(sibling), sibling.state});
    });
    return result;
  };
  auto reject_strategy = [&](std::string_view defect) -> restart_decision {
    return {decision::verb::escalate,
            std::format("stopped, since its strategy {}{}",
                        quote(parent.spec.supervisor()->options().strategy),
                        defect)};
  };
  if (!parent.supervisor->strategy)
    return reject_strategy(" was not created");
  decision response;
  try {
    response =
      parent.supervisor->strategy->on_exit(exit, siblings{list_siblings});
  } catch (...) {
    return reject_strategy(
      std::format(" threw: {}", util::get_current_exception_message()));
  }
  if (response.action == decision::verb::escalate)
    response.reason.insert(0, "escalated: ");
  if (response.action != decision::verb::restart)
    return {response.action, std::move(response.reason)};
  if (response.delay && *response.delay < duration::zero())
    return reject_strategy(std::format(" asked for a negative delay, {}",
                                       to_string(*response.delay)));
  restart_decision result{.delay = response.delay};
  auto suffix = std::string_view{target.get_name()}.substr(exit.name.size());
  for (const auto& name : response.others) {
    auto* sibling = suffix.empty()
                      ? table_.find(name)
                      : table_.find(std::format("{}{}", name, suffix));
    if (sibling == nullptr || sibling->parent != parent.id)
      return reject_strategy(
        std::format(" named the unknown child {}", quote(name)));
    if (sibling != &target)
      result.group.push_back(sibling);
  }
  return result;
}

std::expected<void, std::string>
restart_policy::try_count_restart(child& target, time_point now) {
  const auto& options = target.spec.options();
  if (options.max_restarts
      && target.counted_restart_count >= *options.max_restarts)
    return std::unexpected{
      std::format("max_restarts of {} is exhausted", *options.max_restarts)};
  if (!get_backoff(target).allows(target.failure_count))
    return std::unexpected{
      std::format("it failed {} times in a row", target.failure_count)};
  if (options.intensity) {
    if (!target.window)
      target.window =
        std::make_unique<policy::intensity_window>(*options.intensity);
    if (!target.window->try_record_restart(now))
      return std::unexpected{
        std::format("it exceeded {}", format_intensity(*options.intensity))};
  }
  return {};
}

} // namespace swactor::supervision
