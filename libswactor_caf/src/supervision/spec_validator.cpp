#include "supervision/spec_validator.hpp"

#include "policy/constraint.hpp"
#include "supervision/replicas.hpp"
#include "util/error.hpp"
#include "util/name_index.hpp"
#include "util/strings.hpp"
#include "util/utf8.hpp"

#include <algorithm>
#include <format>
#include <list>

namespace swactor::supervision {

namespace {

/// Returns the keys of the placement settings that `options` sets.
std::vector<std::string_view> get_placement_keys(const child_options& options) {
  std::vector<std::string_view> keys;
  for (auto [is_set, key] :
       {std::pair{!options.requirements.empty(), "requires"},
        {!options.preferences.empty(), "prefers"},
        {!options.resources.empty(), "resources"},
        {!options.spread.empty(), "spread"},
        {options.max_per_node.has_value(), "max_per_node"}})
    if (is_set)
      keys.emplace_back(key);
  return keys;
}

/// Collects the errors of one spec and its descendants.
class spec_validator {
public:
  spec_validator(const validation_context& context, size_t root_depth)
    : context_(context), root_depth_(root_depth) {}

  void check_spec(const child_spec& spec, const supervisor_spec* parent,
                  size_t depth) {
    name_ = spec.name();
    ++visited_count_;
    is_supervisor_key_ = false;
    if (auto text = get_name_error(name_); !text.empty())
      add_error("name", std::move(text));
    else if (depth > root_depth_ && !try_register_name(name_))
      add_error(
        "name",
        std::format("the name {} is used twice; names are unique in a tree",
                    quote(name_)));
    check_options(spec.options(), parent);
    if (auto count = spec.options().replicas; count && !spec.supervisor())
      check_replicas(*count);
    if (const auto* nested = spec.supervisor())
      check_supervisor(*nested, spec.options(), depth);
    else
      check_code(spec);
  }

  std::vector<spec_error> take_errors() {
    return std::move(errors_);
  }

private:
  void add_error(std::string key, std::string text) {
    errors_.push_back({std::string{name_}, std::move(key), std::move(text),
                       visited_count_ - 1, is_supervisor_key_});
  }

  /// Returns false if `name` is already registered.
  bool try_register_name(std::string_view name) {
    if (name_index_.find(name, [this](uint32_t id) { return names_[id]; })
        != util::name_index::invalid_id)
      return false;
    name_index_.insert(name, static_cast<uint32_t>(names_.size()));
    names_.push_back(name);
    return true;
  }

  void check_not_negative(std::string_view key, std::optional<duration> value) {
    if (value && *value < duration::zero())
      add_error(std::string{key},
                std::format("the duration cannot be negative, got {}",
                            to_string(*value)));
  }

  void check_positive(std::string_view key, std::optional<duration> value) {
    if (value && *value <= duration::zero())
      add_error(std::string{key}, std::format("must be more than zero, got {}",
                                              to_string(*value)));
  }

  void check_backoff(const backoff& policy) {
    check_not_negative("backoff.base", policy.base);
    check_not_negative("backoff.max", policy.max);
    check_not_negative("backoff.reset_after", policy.reset_after);
    if (policy.jitter_percent > 100)
      add_error("backoff.jitter_percent",
                std::format("must be between 0 and 100, got {}",
                            policy.jitter_percent));
  }

  void check_constraints(const char* key,
                         const std::vector<std::string>& texts) {
    for (const auto& text : texts) {
      try {
        policy::constraint::parse(text);
      } catch (const util::error_exception& cause) {
        add_error(key, cause.what());
      }
    }
  }

  void check_placement(const child_options& options) {
    check_constraints("requires", options.requirements);
    check_constraints("prefers", options.preferences);
    for (const auto& [name, amount] : options.resources)
      if (amount < 0)
        add_error(std::format("resources.{}", name),
                  std::format("an amount cannot be negative, got {}", amount));
    if (options.max_per_node == 0U)
      add_error("max_per_node", "must be at least 1, got 0");
  }

  void check_replicas(uint32_t count) {
    if (count > max_replicas - replica_names_.size())
      return add_error(
        "replicas", std::format("a tree has at most {} replicas, got {}",
                                max_replicas, replica_names_.size() + count));
    if (name_.size() <= max_name_size
        && std::format("{}-{}", name_, count).size() > max_name_size)
      return add_error(
        "name",
        std::format("with a replica's number, a name has at most {} bytes",
                    max_name_size));
    for (uint32_t i = 0; i < count && name_.size() <= max_name_size; ++i)
      if (const auto& name =
            replica_names_.emplace_back(std::format("{}-{}", name_, i));
          !try_register_name(name))
        return add_error(
          "name",
          std::format("the name of its replica {} is used twice", quote(name)));
  }

  void check_options(const child_options& options,
                     const supervisor_spec* parent) {
    check_not_negative("shutdown", options.shutdown);
    check_positive("stuck_after", options.stuck_after);
    check_positive("ready_within", options.ready_within);
    if (options.health) {
      check_positive("health.interval", options.health->interval);
      check_positive("health.timeout", options.health->timeout);
      if (options.health->failures == 0)
        add_error("health.failures", "must be at least 1, got 0");
    }
    if (options.intensity)
      check_positive("intensity.within", options.intensity->within);
    if (options.backoff)
      check_backoff(*options.backoff);
    check_placement(options);
    if (parent != nullptr)
      check_parent_options(options, parent->options());
  }

  void check_parent_options(const child_options& options,
                            const supervisor_options& parent) {
    if (options.significant && options.restart == permanent)
      add_error("significant", "a permanent child cannot be significant; set "
                               "restart to transient or temporary");
    if (options.significant && parent.auto_shutdown == auto_shutdown::never)
      add_error("significant",
                "requires a supervisor with auto_shutdown, got 'never'");
    if (options.failover == failover::eager && ties_siblings(parent))
      add_error("failover",
                std::format("an eager child needs a strategy that restarts "
                            "each child alone, such as one_for_one, not {}",
                            quote(parent.strategy)));
  }

  bool ties_siblings(const supervisor_options& options) const {
    try {
      return context_.strategies.make(options.strategy, options.strategy_args)
        ->ties_siblings();
    } catch (const util::error_exception&) {
      return false; // `check_supervisor` reports the error.
    }
  }

  void check_code(const child_spec& spec) {
    if (!context_.allows_placement)
      for (auto key : get_placement_keys(spec.options()))
        add_error(std::string{key},
                  "only a tree on a cluster can choose nodes");
    if (!spec.code() && spec.options().type.empty())
      return add_error("type", "the child has neither a type nor a factory");
    try {
      if (context_.check_factory)
        context_.check_factory(spec);
    } catch (const util::error_exception& cause) {
      add_error(cause.get_error().code == errc::invalid_argument ? "args"
                                                                 : "type",
                cause.what());
    }
  }

  void check_worker_only_options(const child_options& options) {
    auto reject_if = [this](bool is_set, std::string key) {
      if (is_set)
        add_error(std::move(key),
                  "applies only to actors and tasks, not to supervisors");
    };
    reject_if(!options.args.empty(), "args");
    reject_if(options.ready_within.has_value(), "ready_within");
    reject_if(options.health.has_value(), "health");
    reject_if(options.failover == failover::eager, "failover");
    reject_if(options.replicas.has_value(), "replicas");
    for (auto key : get_placement_keys(options))
      reject_if(true, std::string{key});
  }

  void check_supervisor(const supervisor_spec& spec,
                        const child_options& options_as_child, size_t depth) {
    if (depth >= max_depth)
      return add_error(
        "name", std::format("supervisors nest at most {} deep", max_depth));
    try_register_name(spec.name());
    const auto& options = spec.options();
    check_worker_only_options(options_as_child);
    is_supervisor_key_ = true;
    check_positive("intensity.within", options.intensity.within);
    check_backoff(options.backoff);
    std::string_view key = "strategy";
    try {
      context_.strategies.canonical(options.strategy);
      key = "strategy_args";
      context_.strategies.make(options.strategy, options.strategy_args);
    } catch (const util::error_exception& cause) {
      if (key != "strategy" || !context_.allows_unknown_strategies)
        add_error(std::string{key}, cause.what());
    }
    if (spec.pool_model())
      check_pool(spec, *spec.pool_model());

    name_index_.reserve(name_index_.size() + spec.children().size());
    for (const auto& child : spec.children())
      check_spec(child, &spec, depth + 1);
  }

  void check_pool(const supervisor_spec& spec, const child_spec& model) {
    if (!spec.children().empty())
      add_error("pool", "a pool starts empty; add its children once it runs");
    if (ties_siblings(spec.options()))
      add_error(
        "strategy",
        std::format("a pool restarts each child alone; use one_for_one, not {}",
                    quote(spec.options().strategy)));
    if (model.supervisor() != nullptr)
      return add_error("pool", "a pool's model is an actor or a task; add "
                               "supervisors to it one by one");
    auto first_error_index = errors_.size();
    if (model.options().replicas)
      add_error(
        "replicas",
        "a pool's model cannot have replicas; add its children one by one");
    check_options(model.options(), &spec);
    check_code(model);
    for (auto i = first_error_index; i < errors_.size(); ++i)
      errors_[i].key.insert(0, "pool.");
  }

  const validation_context& context_;
  size_t root_depth_;
  std::vector<spec_error> errors_;
  /// The name of the spec that is being checked.
  std::string_view name_;
  size_t visited_count_ = 0;
  bool is_supervisor_key_ = false;
  std::list<std::string> replica_names_;
  std::vector<std::string_view> names_;
  util::name_index name_index_;
};

} // namespace

std::string get_name_error(std::string_view name) {
  if (name.empty())
    return "a name cannot be empty";
  if (name.size() > max_name_size)
    return std::format("a name has at most {} bytes, got {}", max_name_size,
                       name.size());
  if (name.contains('@'))
    return std::format(
      "a name cannot contain '@', which marks the node in 'name@node', got {}",
      quote(name));
  auto is_ascii_control = [](unsigned char byte) {
    return byte < 0x20 || byte == 0x7F;
  };
  if (!util::is_valid_utf8(name))
    return std::format("a name must be valid UTF-8, got {}", quote(name));
  // U+0080 to U+009F.
  auto is_c1_control = [](unsigned char lead, unsigned char next) {
    return lead == 0xC2 && next < 0xA0;
  };
  if (std::ranges::any_of(name, is_ascii_control)
      || std::ranges::adjacent_find(name, is_c1_control) != name.end())
    return std::format("a name cannot contain control characters, got {}",
                       quote(name));
  if (name.front() == ' ' || name.back() == ' ')
    return std::format("a name cannot start or end with a space, got {}",
                       quote(name));
  return {};
}

std::vector<spec_error> find_spec_errors(const child_spec& spec,
                                         const validation_context& context,
                                         const supervisor_spec* parent,
                                         size_t depth) {
  spec_validator validator{context, depth};
  validator.check_spec(spec, parent, depth);
  return validator.take_errors();
}

void validate_spec(const child_spec& spec, const validation_context& context,
                   const supervisor_spec* parent, size_t depth) {
  constexpr size_t max_listed_count = 10;
  auto errors = find_spec_errors(spec, context, parent, depth);
  if (errors.empty())
    return;
  std::vector<std::string> lines;
  for (size_t i = 0; i < std::min(errors.size(), max_listed_count); ++i)
    lines.push_back(std::format("{}: {}: {}", quote(errors[i].name),
                                errors[i].key, errors[i].message));
  if (errors.size() > max_listed_count)
    lines.push_back(
      std::format("and {} more", errors.size() - max_listed_count));
  throw util::error_exception{errc::invalid_spec, util::join(lines, "\n")};
}

} // namespace swactor::supervision
