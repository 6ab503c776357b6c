#include "config/options.hpp"

#include "util/error.hpp"
#include "util/strings.hpp"

namespace swactor::config {

namespace {

void read_keys(section& table, intensity& result) {
  table.read("restarts", result.restarts);
  table.read("within", result.within);
}

void read_keys(section& table, backoff& result) {
  table.read("base", result.base);
  table.read("max", result.max);
  const auto* limit = table.find("limit");
  if (limit == nullptr || !limit->is_string())
    table.read("limit", result.limit);
  else if (auto word = util::normalize_keyword(limit->as_string()->get());
           word == "infinite" || word == "infinity")
    result.limit = backoff::no_limit;
  else
    table.reject("limit",
                 describe_mismatch(*limit, R"(an integer or "infinite")"));
  table.read("reset_after", result.reset_after);
  table.read("jitter_percent", result.jitter_percent);
}

void read_keys(section& table, health_check& result) {
  table.read("interval", result.interval);
  table.read("timeout", result.timeout);
  table.read("failures", result.failures);
  if (std::string text; table.read("probe", text))
    result.probe = std::move(text);
}

/// Returns `policy` with the values of the table at `key`, if that table
/// exists.
template <class Policy>
std::optional<Policy> read_policy(section& parent, std::string_view key,
                                  Policy policy) {
  auto table = parent.find_table(key);
  if (!table)
    return std::nullopt;
  read_keys(*table, policy);
  table->reject_unknown_keys();
  return policy;
}

} // namespace

supervisor_options read_supervisor_options(section& table,
                                           const strategies& known_strategies) {
  supervisor_options options;
  table.read("strategy", options.strategy);
  try {
    options.strategy = known_strategies.canonical(options.strategy);
  } catch (const util::error_exception&) {
    // The check of the whole tree reports an unknown name.
  }
  table.read("strategy_args", options.strategy_args);
  if (auto policy = read_policy(table, "intensity", options.intensity))
    options.intensity = *policy;
  if (auto policy = read_policy(table, "backoff", options.backoff))
    options.backoff = *policy;
  table.read("auto_shutdown", options.auto_shutdown);
  return options;
}

child_options read_child_options(section& table,
                                 const supervisor_options& parent) {
  child_options options;
  table.read_required("type", options.type);
  table.read("args", options.args);
  table.read("restart", options.restart);
  table.read("significant", options.significant);
  table.read("max_restarts", options.max_restarts);
  table.read("shutdown", options.shutdown);
  table.read("stuck_after", options.stuck_after);
  table.read("ready_within", options.ready_within);
  options.health = read_policy(table, "health", health_check{});
  options.intensity = read_policy(table, "intensity", parent.intensity);
  options.backoff = read_policy(table, "backoff", parent.backoff);
  table.read("failover", options.failover);
  table.read("requires", options.requirements);
  table.read("prefers", options.preferences);
  table.read("resources", options.resources);
  table.read("replicas", options.replicas);
  table.read("spread", options.spread);
  table.read("max_per_node", options.max_per_node);
  return options;
}

} // namespace swactor::config
