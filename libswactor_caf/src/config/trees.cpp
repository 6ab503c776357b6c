#include "config/trees.hpp"

#include "config/keywords.hpp"
#include "config/options.hpp"
#include "supervision/quota.hpp"
#include "supervision/replicas.hpp"
#include "util/strings.hpp"

#include <deque>
#include <format>
#include <unordered_map>

namespace swactor::config {

namespace {

struct supervisor_definition;

/// A `[[supervisor.child]]` table.
struct child_definition {
  section table;
  std::string name{};
  child_options options{};
  bool is_supervisor = false;
  /// The nested supervisor, or null if the reference was rejected.
  supervisor_definition* nested = nullptr;
};

/// A `[[supervisor]]` table.
struct supervisor_definition {
  section table;
  std::string name{};
  std::optional<config::scope> scope{};
  supervisor_options options{};
  std::optional<child_spec> pool{};
  std::vector<child_definition> children{};
  supervisor_definition* parent = nullptr;
  /// The child of `parent` that nests this supervisor.
  child_definition* nested_by = nullptr;
  /// The start of the first cycle search that reached this supervisor.
  const supervisor_definition* reached_from = nullptr;
};

/// The tables that one spec of a tree came from; a nested supervisor has both.
struct spec_origin {
  const section* child;
  const section* supervisor;
};

uint32_t get_line(const section& table) {
  return table.get_entries().source().begin.line;
}

/// Returns whether `options` have the type `supervisor`, and then clears the
/// type, since the spec of a supervisor has none.
bool take_supervisor_type(child_options& options) {
  if (util::normalize_keyword(options.type) != supervisor_type)
    return false;
  options.type.clear();
  return true;
}

supervisor_definition read_definition(section source,
                                      const strategies& known_strategies) {
  supervisor_definition result{std::move(source)};
  auto& table = result.table;
  table.read_required("name", result.name);
  table.read("scope", result.scope);
  result.options = read_supervisor_options(table, known_strategies);
  if (auto pool = table.find_table("pool")) {
    auto options = read_child_options(*pool, result.options);
    pool->reject_unknown_keys();
    if (take_supervisor_type(options))
      result.pool.emplace(supervisor_spec{result.name}, std::move(options));
    else
      result.pool.emplace(result.name, std::move(options));
  }
  for (auto& child_table : table.find_tables("child")) {
    auto& child =
      result.children.emplace_back(child_definition{std::move(child_table)});
    child.table.read_required("name", child.name);
    child.options = read_child_options(child.table, result.options);
    child.is_supervisor = take_supervisor_type(child.options);
    child.table.reject_unknown_keys();
  }
  table.reject_unknown_keys();
  return result;
}

/// Points each child that nests a supervisor at its definition.
void link_definitions(std::deque<supervisor_definition>& definitions) {
  std::unordered_map<std::string_view, supervisor_definition*> by_name;
  for (auto& definition : definitions)
    if (auto [first, is_inserted] =
          by_name.emplace(definition.name, &definition);
        !is_inserted && !definition.name.empty())
      definition.table.reject("name",
                              std::format("{} is already defined on line {}",
                                          quote(definition.name),
                                          get_line(first->second->table)));
  for (auto& parent : definitions) {
    for (auto& child : parent.children) {
      if (!child.is_supervisor || child.name.empty())
        continue;
      auto position = by_name.find(child.name);
      if (position == by_name.end()) {
        child.table.reject("name", std::format("no [[supervisor]] is named {}",
                                               quote(child.name)));
      } else if (const auto* earlier = position->second->nested_by) {
        child.table.reject(
          "name", std::format("{} is already nested on line {}; a supervisor "
                              "must have only one parent",
                              quote(child.name), get_line(earlier->table)));
      } else {
        child.nested = position->second;
        child.nested->parent = &parent;
        child.nested->nested_by = &child;
      }
    }
  }
}

/// Reports each cycle once and breaks it, so that the rest is still checked.
void break_cycles(std::deque<supervisor_definition>& definitions) {
  for (auto& start : definitions) {
    auto* current = &start;
    for (; current != nullptr && current->reached_from == nullptr;
         current = current->parent)
      current->reached_from = &start;
    if (current == nullptr || current->reached_from != &start)
      continue;
    auto chain = quote(current->name);
    for (const auto* ancestor = current->parent; ancestor != current;
         ancestor = ancestor->parent)
      chain += std::format(" in {}", quote(ancestor->name));
    current->nested_by->table.reject(
      "name", std::format("supervisors form a cycle: {} in {}",
                          util::truncate_utf8(chain), quote(current->name)));
    current->nested_by->nested = nullptr;
    current->parent = nullptr;
  }
}

/// Builds and checks the trees of one scope, which share their names.
class tree_builder {
public:
  tree_builder(scope tree_scope, const supervision::validation_context& rules)
    : scope_(tree_scope), rules_(rules) {}

  supervisor_spec build_tree(supervisor_definition& root) {
    root_ = &root;
    origins_ = {{nullptr, &root.table}};
    register_name(root.name, root.table);
    auto spec = build_supervisor(root, 0);
    for (const auto& error : supervision::find_spec_errors(spec, rules_))
      report_error(error);
    return spec;
  }

private:
  /// Appends to `origins_` in the order of `supervision::spec_error::position`.
  supervisor_spec build_supervisor(supervisor_definition& definition,
                                   size_t depth) {
    supervisor_spec spec{definition.name, std::move(definition.options)};
    if (definition.scope && definition.scope != scope_)
      definition.table.reject(
        "scope",
        std::format("must be {}, the scope of the root supervisor {}, got {}",
                    quote(name_of(scope_)), quote(root_->name),
                    quote(name_of(*definition.scope))));
    if (depth >= supervision::max_depth)
      return spec; // `find_spec_errors` reports the depth.
    if (definition.pool)
      spec.pool(std::move(*definition.pool));
    for (auto& child : definition.children) {
      auto* nested = child.nested;
      origins_.push_back({&child.table, nested ? &nested->table : nullptr});
      register_name(child.name, child.table);
      for (uint32_t i = 0; i < child.options.replicas
                           && replica_count_++ < supervision::max_replicas;
           ++i)
        register_name(std::format("{}-{}", child.name, i), child.table);
      if (nested != nullptr)
        spec.child(
          {build_supervisor(*nested, depth + 1), std::move(child.options)});
      else if (child.is_supervisor)
        spec.child({supervisor_spec{child.name}, std::move(child.options)});
      else
        spec.child({child.name, std::move(child.options)});
    }
    return spec;
  }

  void register_name(const std::string& name, const section& table) {
    const auto* owner = owners_.emplace(name, root_).first->second;
    if (owner != root_ && !name.empty())
      table.report_at_path(
        "name", std::format("{} is also used in the tree {}, of the same scope",
                            quote(name), quote(owner->name)));
  }

  void report_error(const supervision::spec_error& error) const {
    auto [child, supervisor] = origins_.at(error.position);
    const auto* table =
      supervisor && (error.is_supervisor_key || !child) ? supervisor : child;
    auto key_contains = [&error](std::string_view part) {
      return error.key.contains(part);
    };
    // An error in an inherited value is reported once, at the supervisor.
    if ((key_contains("backoff.") || key_contains("intensity."))
        && !table->contains_path(error.key))
      return;
    table->report_at_path(error.key, error.message);
  }

  scope scope_;
  const supervision::validation_context& rules_;
  const supervisor_definition* root_ = nullptr;
  std::vector<spec_origin> origins_;
  std::unordered_map<std::string, const supervisor_definition*> owners_;
  size_t replica_count_ = 0;
};

/// Checks the totals of one scope before any replica is expanded, and reports
/// the tree that exceeds them. Returns whether they are within the quota.
bool check_scope_quota(std::deque<supervisor_definition>& definitions,
                       scope tree_scope) {
  supervision::quota_meter meter;
  supervision::quota_usage total;
  const supervisor_definition* first_excess = nullptr;
  for (const auto& definition : definitions) {
    const auto* root = &definition;
    for (size_t depth = 0;
         root->parent != nullptr && depth < supervision::max_depth; ++depth)
      root = root->parent;
    if (root->scope.value_or(scope::cluster) != tree_scope)
      continue;
    total += meter.measure_tree(supervisor_spec{definition.name});
    for (const auto& child : definition.children)
      if (!child.is_supervisor)
        total += meter.measure_tree(child_spec{child.name, child.options});
    if (first_excess == nullptr && !supervision::check_quota(total))
      first_excess = &definition;
  }
  if (first_excess != nullptr)
    first_excess->table.reject("child",
                               supervision::check_quota(total).error().message);
  return first_excess == nullptr;
}

} // namespace

void read_trees(section& file, const supervision::validation_context& rules,
                node_config& config) {
  std::deque<supervisor_definition> definitions;
  for (auto& table : file.find_tables("supervisor"))
    definitions.push_back(read_definition(std::move(table), rules.strategies));
  link_definitions(definitions);
  break_cycles(definitions);
  if (!check_scope_quota(definitions, scope::cluster)
      || !check_scope_quota(definitions, scope::node))
    return;
  tree_builder cluster_builder{scope::cluster, rules};
  auto node_rules = rules;
  node_rules.allows_placement = false;
  tree_builder node_builder{scope::node, node_rules};
  for (auto& definition : definitions) {
    if (definition.parent != nullptr)
      continue;
    if (definition.scope == scope::node)
      config.node_trees.push_back(node_builder.build_tree(definition));
    else
      config.cluster_trees.push_back(cluster_builder.build_tree(definition));
  }
}

} // namespace swactor::config
