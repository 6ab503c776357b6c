#include "config/writer.hpp"

#include "config/keywords.hpp"
#include "util/strings.hpp"

#include <toml++/toml.h>

#include <format>
#include <sstream>

namespace swactor::config {

namespace {

std::string format_value(const std::string& text) {
  std::ostringstream output;
  output << toml::toml_formatter{toml::value<std::string>{text},
                                 toml::format_flags::allow_unicode_strings};
  return output.str();
}

template <std::integral Number>
std::string format_value(Number value) {
  if constexpr (std::same_as<Number, bool>)
    return value ? "true" : "false";
  else
    return std::to_string(value);
}

template <named_enum Enum>
std::string format_value(Enum value) {
  return std::format("\"{}\"", name_of(value));
}

std::string format_value(duration value) {
  return std::format("\"{}\"", to_string(value));
}

std::string format_value(const address& value) {
  return format_value(to_string(value));
}

std::string format_value(const std::filesystem::path& value) {
  return format_value(value.string());
}

std::string format_value(const intensity& value) {
  return std::format("{{ restarts = {}, within = {} }}", value.restarts,
                     format_value(value.within));
}

std::string format_value(const backoff& value) {
  auto limit = value.limit == backoff::no_limit ? "\"infinite\""
                                                : std::to_string(value.limit);
  return std::format("{{ base = {}, max = {}, limit = {}, reset_after = {}, "
                     "jitter_percent = {} }}",
                     format_value(value.base), format_value(value.max), limit,
                     format_value(value.reset_after), value.jitter_percent);
}

std::string format_value(const health_check& value) {
  return std::format(
    "{{ interval = {}, timeout = {}, failures = {}{} }}",
    format_value(value.interval), format_value(value.timeout), value.failures,
    value.probe ? ", probe = " + format_value(*value.probe) : "");
}

template <class T>
std::string format_value(const std::vector<T>& values) {
  std::vector<std::string> items;
  items.reserve(values.size());
  for (const auto& value : values)
    items.push_back(format_value(value));
  return std::format("[{}]", util::join(items));
}

std::string format_key(const std::string& key) {
  bool is_bare = !key.empty()
                 && util::to_lower(key).find_first_not_of(
                      "abcdefghijklmnopqrstuvwxyz0123456789_-")
                      == std::string::npos;
  return is_bare ? key : format_value(key);
}

template <class T>
std::string format_entry(const T& value) {
  return format_value(value);
}

std::string format_entry(const std::vector<std::string>& argument) {
  return argument.size() == 1 ? format_value(argument.front())
                              : format_value(argument);
}

template <class T>
std::string format_value(const std::map<std::string, T, std::less<>>& values) {
  std::vector<std::string> entries;
  entries.reserve(values.size());
  for (const auto& [key, value] : values)
    entries.push_back(
      std::format("{} = {}", format_key(key), format_entry(value)));
  return entries.empty() ? "{}" : std::format("{{ {} }}", util::join(entries));
}

template <class T>
void append_key(std::string& output, std::string_view key, const T& value) {
  output += std::format("{} = {}\n", key, format_value(value));
}

template <class T>
void append_key(std::string& output, std::string_view key,
                const std::optional<T>& value) {
  if (value)
    append_key(output, key, *value);
}

template <class T>
void append_unless_empty(std::string& output, std::string_view key,
                         const T& value) {
  if (!value.empty())
    append_key(output, key, value);
}

void append_tls(std::string& output, const tls_config& tls) {
  append_unless_empty(output, "ca", tls.ca);
  append_unless_empty(output, "certificate", tls.certificate);
  append_unless_empty(output, "key", tls.key);
}

void append_cluster(std::string& output, const cluster_config& cluster) {
  output += "\n[cluster]\n";
  append_key(output, "name", cluster.name);
  append_unless_empty(output, "voters", cluster.voters);
  append_unless_empty(output, "etcd", cluster.etcd.endpoints);
  append_key(output, "lease", cluster.lease_length());
  append_key(output, "insecure", cluster.insecure);
  append_key(output, "max_starts", cluster.max_starts);
  append_key(output, "fencing", cluster.fencing);
  if (!cluster.uses_etcd())
    return;
  output += "\n[etcd]\n";
  append_key(output, "prefix", cluster.etcd.prefix);
  append_tls(output, cluster.etcd.tls);
  append_unless_empty(output, "user", cluster.etcd.user);
  append_unless_empty(output, "password_file", cluster.etcd.password_file);
  append_unless_empty(output, "password_env", cluster.etcd.password_env);
}

void append_options(std::string& output, const child_spec& spec) {
  const auto& options = spec.options();
  bool is_supervisor = spec.supervisor() != nullptr;
  append_key(output, "type",
             is_supervisor ? std::string{supervisor_type} : options.type);
  if (!is_supervisor)
    append_key(output, "args", options.args);
  append_key(output, "restart", options.restart);
  append_key(output, "significant", options.significant);
  append_key(output, "max_restarts", options.max_restarts);
  append_key(output, "shutdown",
             options.shutdown.value_or(
               is_supervisor ? forever : child_options::default_shutdown));
  append_key(output, "stuck_after", options.stuck_after);
  append_key(output, "ready_within", options.ready_within);
  append_key(output, "health", options.health);
  append_key(output, "intensity", options.intensity);
  append_key(output, "backoff", options.backoff);
  if (!is_supervisor) {
    append_key(output, "failover", options.failover);
    append_key(output, "requires", options.requirements);
    append_unless_empty(output, "prefers", options.preferences);
    append_unless_empty(output, "resources", options.resources);
    append_key(output, "replicas", options.replicas);
    append_unless_empty(output, "spread", options.spread);
    append_key(output, "max_per_node", options.max_per_node);
  }
}

void append_tree(std::string& output, const supervisor_spec& spec,
                 scope tree_scope) {
  const auto& options = spec.options();
  output += "\n[[supervisor]]\n";
  append_key(output, "name", spec.name());
  append_key(output, "scope", tree_scope);
  append_key(output, "strategy", options.strategy);
  append_key(output, "strategy_args", options.strategy_args);
  append_key(output, "intensity", options.intensity);
  append_key(output, "backoff", options.backoff);
  append_key(output, "auto_shutdown", options.auto_shutdown);
  if (spec.pool_model()) {
    output += "\n[supervisor.pool]\n";
    append_options(output, *spec.pool_model());
  }
  for (const auto& child : spec.children()) {
    output += "\n[[supervisor.child]]\n";
    append_key(output, "name", child.name());
    append_options(output, child);
  }
  for (const auto& child : spec.children())
    if (const auto* nested = child.supervisor())
      append_tree(output, *nested, tree_scope);
}

} // namespace

std::string to_toml(const node_config& config) {
  std::string output = "[node]\n";
  append_key(output, "name", config.name);
  append_key(output, "listen", config.listen);
  append_key(output, "advertise", config.advertise);
  append_key(output, "http", config.http);
  append_key(output, "data_dir",
             config.data_dir.empty() ? std::format("data/{}", config.name)
                                     : config.data_dir.string());
  append_key(output, "labels", config.labels);
  append_key(output, "resources", config.resources);
  append_key(output, "drain_deadline", config.drain_deadline);
  if (config.cluster)
    append_cluster(output, *config.cluster);
  if (config.tls) {
    output += "\n[tls]\n";
    append_tls(output, *config.tls);
  }
  for (const auto& tree : config.cluster_trees)
    append_tree(output, tree, scope::cluster);
  for (const auto& tree : config.node_trees)
    append_tree(output, tree, scope::node);
  return output;
}

} // namespace swactor::config
