#include "supervision/spec_diff.hpp"

#include "supervision/replicas.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <format>

namespace swactor::supervision {

namespace {

/// The keys of a config file, in the order of the options' fields.
constexpr auto child_keys = detail::make_enum_names(
  "type", "args", "restart", "significant", "max_restarts", "shutdown",
  "stuck_after", "ready_within", "health", "intensity", "backoff", "failover",
  "requires", "prefers", "resources", "replicas", "spread", "max_per_node",
  "replicas");
constexpr auto supervisor_keys = detail::make_enum_names(
  "strategy", "strategy_args", "intensity", "backoff", "auto_shutdown");

template <class Options, size_t Size>
void append_differing_keys(const Options& lhs, const Options& rhs,
                           const std::array<std::string_view, Size>& keys,
                           std::vector<std::string_view>& result) {
  static_assert(std::tuple_size_v<decltype(lhs.fields())> == Size);
  if (util::encode(lhs) == util::encode(rhs))
    return;
  [&]<size_t... Index>(std::index_sequence<Index...>) {
    ((util::encode(get<Index>(lhs.fields()))
          == util::encode(get<Index>(rhs.fields()))
        ? void()
        : result.push_back(keys[Index])),
     ...);
  }(std::make_index_sequence<Size>{});
}

std::string encode_without_backoff(child_options options) {
  options.backoff.reset();
  return util::encode(options);
}

std::string encode_pool_model(const supervisor_spec& spec) {
  const auto& model = spec.pool_model();
  return model ? util::encode(model->options()) : "";
}

/// Lists the keys in which two specs of the same kind differ, without comparing
/// their children.
std::string format_differing_keys(const child_spec& lhs,
                                  const child_spec& rhs) {
  std::vector<std::string_view> keys;
  append_differing_keys(lhs.options(), rhs.options(), child_keys, keys);
  if (const auto* nested = lhs.supervisor()) {
    append_differing_keys(nested->options(), rhs.supervisor()->options(),
                          supervisor_keys, keys);
    if (encode_pool_model(*nested) != encode_pool_model(*rhs.supervisor()))
      keys.emplace_back("pool");
  }
  return util::join(keys);
}

} // namespace

spec_diff::spec_diff(supervision_tree& trees,
                     const std::vector<child_spec>& roots,
                     const validation_context& context,
                     has_run_predicate has_run)
  : trees_(trees), context_(context), has_run_(std::move(has_run)) {
  for (const auto& root : roots)
    index_spec(root, "");
  for (const auto& root : roots) {
    if (const auto* current = trees.find_child(root.name());
        current && is_kept(*current)) {
      compare_child(*current, root);
    } else {
      record_addition(root, "");
      edits_.push_back({edit::operation::add_root, no_child, root});
    }
  }
  check_added_names();
}

void spec_diff::check_added_names() const {
  for (const auto& change : changes_) {
    const auto* existing = trees_.find_child(change.name);
    if (change.what != change_kind::add || !existing
        || removed_names_.contains(change.name))
      continue;
    const auto& parent_name = trees_.get_child(existing->parent).get_name();
    throw util::error_exception{
      errc::duplicate_child, "{} is in use {}, which these specs do not change",
      quote(change.name),
      parent_name.empty() ? "as a root"
                          : std::format("under {}", quote(parent_name))};
  }
}

void spec_diff::apply(time_point now) {
  for (const auto& [type, id, spec] : edits_) {
    if (type == edit::operation::add_root)
      trees_.add_root(spec);
    else if (type == edit::operation::declare)
      trees_.declare_child(id, spec);
    else
      trees_.move_to_end(id);
  }
  for (const auto& [id, spec, is_changed] : redefinitions_)
    trees_.redefine_child(id, spec, is_changed, now);
}

void spec_diff::index_spec(const child_spec& spec,
                           std::string_view supervisor) {
  auto [entry, is_new] =
    desired_.try_emplace(spec.name(), desired_child{spec, supervisor});
  if (!is_new)
    throw util::error_exception{errc::invalid_spec, "{} is used in two trees",
                                quote(spec.name())};
  if (const auto* nested = spec.supervisor())
    for_each_declared_child(*nested,
                            [this, &name = entry->first](const auto& member) {
                              index_spec(member, name);
                            });
}

bool spec_diff::is_kept(const child& current) const {
  auto found = desired_.find(current.get_name());
  if (found == desired_.end())
    return !current.is_declared;
  const auto& [desired, supervisor] = found->second;
  if (supervisor != trees_.get_child(current.parent).get_name()
      || (desired.supervisor() == nullptr) != (current.supervisor == nullptr))
    return false;
  // A temporary child never starts twice, so a changed one is a new child.
  bool is_temporary =
    current.is_temporary() || desired.options().restart == temporary;
  return !is_temporary || current.supervisor
         || format_differing_keys(current.spec, desired).empty();
}

bool spec_diff::compare_child(const child& current, const child_spec& desired) {
  auto keys = format_differing_keys(current.spec, desired);
  bool is_changed = !keys.empty();
  // A change of only `backoff` does not restart a finished child.
  if (is_changed && current.stored_state == persisted_state::finished
      && !current.supervisor)
    is_changed = encode_without_backoff(current.spec.options())
                 != encode_without_backoff(desired.options());
  bool is_restarted =
    is_changed && !current.supervisor && current.state != child_state::stopped;
  if (!keys.empty() || !current.is_declared) {
    changes_.push_back(
      {is_restarted ? change_kind::restart : change_kind::update,
       current.get_name(), trees_.get_child(current.parent).get_name(),
       keys.empty() ? "it was added manually, and is now declared" : keys});
    redefinitions_.push_back({current.id, desired, is_changed});
  }
  if (current.supervisor)
    compare_children(current, *desired.supervisor());
  return is_restarted && current.is_alive();
}

std::vector<child_id>
spec_diff::partition_children(const child& current,
                              const supervisor_spec& desired) {
  std::vector<child_id> removed_ids;
  std::vector<child_id> manual_ids;
  bool has_new_options = util::encode(current.spec.supervisor()->options())
                         != util::encode(desired.options());
  for (auto id = current.supervisor->first_child; id != no_child;
       id = trees_.get_child(id).next_sibling) {
    const auto& member = trees_.get_child(id);
    bool is_desired = desired_.contains(member.get_name());
    if (!is_kept(member)) {
      record_removal(member, is_desired ? "a new child takes its name" : "");
      removed_ids.push_back(id);
    } else if (!is_desired) {
      // A stored name may predate the present rules for names.
      if (has_new_options)
        validate_spec(member.spec.named(std::string{util::truncate_utf8(
                        printable(member.get_name()), max_name_size)}),
                      {context_.strategies}, &desired);
      manual_ids.push_back(id);
    }
  }
  if (!removed_ids.empty())
    removals_.push_back(std::move(removed_ids));
  return manual_ids;
}

void spec_diff::compare_children(const child& current,
                                 const supervisor_spec& desired) {
  auto manual_ids = partition_children(current, desired);
  siblings::list kept_children;
  std::vector<std::string_view> restarted;
  // All children from the first new or reordered one on move to the end.
  bool is_moving = false;
  uint64_t last_start_index = 0;
  auto keep_child = [&](const child& member) {
    is_moving = is_moving || member.start_index < last_start_index;
    last_start_index = member.start_index;
    if (is_moving)
      edits_.push_back({edit::operation::move_to_end, member.id});
    kept_children.push_back({member.get_name(), member.state});
  };
  for_each_declared_child(desired, [&](const child_spec& spec) {
    const auto* member = trees_.find_child(spec.name());
    if (member != nullptr && member->parent == current.id && is_kept(*member)) {
      if (member->start_index < last_start_index)
        changes_.push_back({change_kind::update, spec.name(),
                            current.get_name(),
                            std::format("it now starts after {}",
                                        quote(kept_children.back().name))});
      keep_child(*member);
      if (compare_child(*member, spec))
        restarted.emplace_back(member->get_name());
    } else if (member != nullptr || !has_run_(spec)) {
      is_moving = true;
      record_addition(spec, current.get_name());
      edits_.push_back({edit::operation::declare, current.id, spec});
    }
  });
  for (auto id : manual_ids)
    keep_child(trees_.get_child(id));
  record_group_restarts(desired, kept_children, restarted);
}

void spec_diff::record_group_restarts(
  const supervisor_spec& desired, const siblings::list& children,
  const std::vector<std::string_view>& restarted) try {
  if (restarted.empty())
    return;
  const auto& options = desired.options();
  auto strategy =
    context_.strategies.make(options.strategy, options.strategy_args);
  std::unordered_set<std::string> tied_names;
  const std::unordered_set restarted_names(std::from_range, restarted);
  siblings all_children{[&children] { return children; }};
  for (auto name : restarted) {
    if (tied_names.contains(std::string{name}))
      continue;
    for (auto& sibling_name :
         strategy->on_exit({name, exit_kind::lost}, all_children).others)
      if (tied_names.insert(sibling_name).second
          && !restarted_names.contains(sibling_name))
        changes_.push_back(
          {change_kind::restart, sibling_name, desired.name(),
           std::format("{} ties it to {}", options.strategy, quote(name))});
  }
} catch (...) {
  throw util::error_exception{
    errc::invalid_spec, "the strategy of {} threw: {}", quote(desired.name()),
    util::get_current_exception_message()};
}

void spec_diff::record_removal(const child& current, std::string_view detail) {
  removed_names_.insert(current.get_name());
  changes_.push_back({change_kind::remove, current.get_name(),
                      trees_.get_child(current.parent).get_name(),
                      std::string{detail}});
  if (current.supervisor)
    for (auto id = current.supervisor->first_child; id != no_child;
         id = trees_.get_child(id).next_sibling)
      record_removal(trees_.get_child(id), "its supervisor is removed");
}

void spec_diff::record_addition(const child_spec& desired,
                                std::string_view supervisor) {
  changes_.push_back(
    {change_kind::add, desired.name(), std::string{supervisor},
     desired.supervisor() ? "supervisor" : desired.options().type});
  if (const auto* nested = desired.supervisor())
    for_each_declared_child(*nested, [&](const auto& member) {
      record_addition(member, desired.name());
    });
}

} // namespace swactor::supervision
