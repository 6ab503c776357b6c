#include "config/reader.hpp"

#include "config/node_config_validator.hpp"
#include "config/trees.hpp"
#include "util/error.hpp"

#include <format>
#include <fstream>

namespace swactor::config {

namespace fs = std::filesystem;

namespace {

void read_labels(section& table, const document& file, node_config& config) {
  for (const auto& [key, value] : table.get_entries()) {
    auto& label = config.labels[std::string{key.str()}];
    if (value.is_integer())
      label = std::to_string(value.as_integer()->get());
    else if (value.is_boolean())
      label = value.as_boolean()->get() ? "true" : "false";
    else if (value.is_floating_point())
      table.reject(
        key, std::format(
               "must be a string, an integer or a boolean, got the float {0}, "
               "which would lose trailing zeros; put it in quotes: \"{0}\"",
               file.get_source_text(value)));
    else if (value.is_table())
      table.reject(key, "must be a string, an integer or a boolean, got a "
                        "table; put a label name that contains dots in quotes");
    else
      table.read(key, label);
  }
}

void read_node(section& table, const document& file, node_config& config) {
  if (config.name.empty())
    table.read_required("name", config.name);
  else
    table.read("name", config.name);
  table.read("listen", config.listen);
  table.read("advertise", config.advertise);
  table.read("http", config.http);
  table.read("data_dir", config.data_dir);
  table.read("drain_deadline", config.drain_deadline);
  if (auto labels = table.find_table("labels"))
    read_labels(*labels, file, config);
  table.read("resources", config.resources);
  table.reject_unknown_keys();
}

void read_cluster(section& table, cluster_config& cluster) {
  table.read_required("name", cluster.name);
  if (table.contains_path("etcd"))
    table.read("voters", cluster.voters);
  else
    table.read_required("voters", cluster.voters);
  table.read("etcd", cluster.etcd.endpoints);
  table.read("lease", cluster.lease);
  table.read("insecure", cluster.insecure);
  table.read("max_starts", cluster.max_starts);
  table.read("fencing", cluster.fencing);
  table.reject_unknown_keys();
}

void read_tls(section& table, tls_config& tls) {
  table.read_required("ca", tls.ca);
  table.read_required("certificate", tls.certificate);
  table.read_required("key", tls.key);
  table.reject_unknown_keys();
}

void read_etcd(section& table, etcd_config& etcd) {
  table.read("prefix", etcd.prefix);
  table.read("ca", etcd.tls.ca);
  table.read("certificate", etcd.tls.certificate);
  table.read("key", etcd.tls.key);
  table.read("user", etcd.user);
  table.read("password_file", etcd.password_file);
  // The message omits the value, which may be the password by accident.
  if (const auto* name = table.find("password_env");
      name != nullptr && !name->is_string())
    table.reject(
      "password_env",
      std::format("must be a string in quotes, got {}", describe_type(*name)));
  else
    table.read("password_env", etcd.password_env);
  if (table.find("password") != nullptr)
    table.reject("password", "must not be in the config file; use "
                             "etcd.password_file or etcd.password_env");
  table.reject_unknown_keys();
}

void apply_overrides(node_config& config, const config_overrides& overrides) {
  config.name = overrides.name.value_or(config.name);
  config.listen = overrides.listen.value_or(config.listen);
  if (overrides.advertise)
    config.advertise = overrides.advertise;
  if (overrides.http)
    config.http = overrides.http;
  if (overrides.data_dir)
    config.data_dir = fs::current_path() / *overrides.data_dir;
  for (const auto& [key, value] : overrides.labels)
    config.labels[key] = value;
  for (const auto& [key, amount] : overrides.resources)
    config.resources[key] = amount;
}

/// Makes `path` absolute, starting at the directory of `file`. Each `..` stays,
/// since it may follow a symbolic link.
fs::path resolve_path(const fs::path& path, const fs::path& file) {
  fs::path result;
  for (const auto& part : fs::absolute(file.parent_path() / path))
    if (!part.empty() && part != ".")
      result /= part;
  return result;
}

void resolve_paths(node_config& config, const fs::path& file) {
  if (config.data_dir.empty())
    config.data_dir = fs::path{"data"} / config.name;
  std::vector<fs::path*> paths{&config.data_dir};
  auto add_tls_paths = [&paths](tls_config& tls) {
    paths.insert(paths.end(), {&tls.ca, &tls.certificate, &tls.key});
  };
  if (config.tls)
    add_tls_paths(*config.tls);
  if (config.cluster) {
    add_tls_paths(config.cluster->etcd.tls);
    paths.push_back(&config.cluster->etcd.password_file);
  }
  for (auto* path : paths)
    if (!path->empty())
      *path = resolve_path(*path, file);
}

/// Reads all tables, and adds the errors to `file`.
node_config read_tables(document& file, section& root,
                        const supervision::validation_context& rules,
                        const config_overrides& overrides) {
  node_config config{.name = overrides.name.value_or("")};
  if (auto table = root.find_table("node"))
    read_node(*table, file, config);
  if (auto table = root.find_table("cluster"))
    read_cluster(*table, config.cluster.emplace());
  if (auto table = root.find_table("tls"))
    read_tls(*table, config.tls.emplace());
  if (auto table = root.find_table("etcd");
      table && root.contains_path("cluster.etcd"))
    read_etcd(*table, config.cluster->etcd);
  else if (table)
    root.reject("etcd",
                "this table requires cluster.etcd, the list of endpoints");
  read_trees(root, rules, config);
  root.reject_unknown_keys();
  apply_overrides(config, overrides);
  return config;
}

std::string read_contents(const fs::path& file) {
  auto make_error = [&file](std::string_view reason) {
    return util::error{errc::invalid_config, "{}: {}", printable(file.string()),
                       reason};
  };
  if (std::error_code ignored; fs::is_directory(file, ignored))
    throw util::error_exception{
      make_error("must be a TOML file, got a directory")};
  std::ifstream input{file, std::ios::binary};
  std::string text;
  // A pipe has no size, so read until just past the limit.
  for (std::array<char, 16384> block{};
       input && text.size() <= max_file_size;) {
    input.read(block.data(), block.size());
    text.append(block.data(), static_cast<size_t>(input.gcount()));
  }
  if (input.fail() && !input.eof())
    throw util::error_exception{make_error(std::format(
      "cannot read the file: {}; check the path and its permissions",
      std::generic_category().message(errno)))};
  return text;
}

} // namespace

node_config read_text(std::string_view text, const fs::path& path,
                      const supervision::validation_context& rules,
                      const config_overrides& overrides) {
  document file{text, path.string()};
  section root{file, file.get_root(), ""};
  if (!root.contains_path("node") && !overrides.name)
    root.reject("node", "a [node] table with a name is required");
  auto config = read_tables(file, root, rules, overrides);
  for (const auto& error : find_config_errors(config))
    root.report_at_path(error.key, error.message);
  file.throw_errors();
  resolve_paths(config, path);
  return config;
}

node_config read_file(const fs::path& file,
                      const supervision::validation_context& rules,
                      const config_overrides& overrides) {
  return read_text(read_contents(file), file, rules, overrides);
}

node_config read_trees_file(const fs::path& path) {
  auto text = read_contents(path);
  document file{text, path.string()};
  section root{file, file.get_root(), ""};
  const strategies built_in;
  auto config = read_tables(
    file, root, {.strategies = built_in, .allows_unknown_strategies = true},
    {.name = "any"});
  file.throw_errors();
  return config;
}

} // namespace swactor::config
