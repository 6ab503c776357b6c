#include "placement/scheduler.hpp"

#include "policy/constraint.hpp"
#include "util/assert.hpp"
#include "util/codec.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <utility>

namespace swactor::placement {

struct requirements {
  uint64_t id = 0;
  std::string type;
  /// Each constraint with its source text.
  std::vector<std::pair<std::string, policy::constraint>> constraints;
  std::vector<policy::constraint> preferences;
  /// Only the positive amounts.
  std::vector<std::pair<std::string, int64_t>> resources;
  std::string spread;
  uint32_t max_per_node = UINT32_MAX;
  /// Empty without `spread` and `max_per_node`.
  std::string group;
  /// Equal for requirements that have the same feasible nodes.
  std::string feasibility_key;
  /// The `capacity_version_` at which no node last fitted, and the reason.
  uint64_t rejected_version = 0;
  std::string pending_reason;

  bool is_satisfied_by(const capabilities& offered) const {
    return std::ranges::contains(offered.child_types, type)
           && std::ranges::all_of(constraints, [&offered](const auto& entry) {
                return entry.second.is_satisfied_by(offered);
              });
  }

  bool uses_capacity() const noexcept {
    return !resources.empty() || !group.empty();
  }
};

namespace {

/// Returns the node's value of the spread label, or null.
const std::string* get_spread_domain(const candidate_node& node,
                                     const std::string& label) {
  if (label == "node")
    return &node.name;
  auto found = node.capabilities.labels.find(label);
  return found == node.capabilities.labels.end() ? nullptr : &found->second;
}

} // namespace

void scheduler::set_nodes(std::vector<candidate_node*> nodes) {
  nodes_ = std::move(nodes);
  std::stable_partition(
    nodes_.begin(), nodes_.end(),
    [this](const candidate_node* node) { return node->name == local_node_; });
  for (uint32_t index = 0; index < nodes_.size(); ++index)
    nodes_[index]->index = index;
  feasibility_cache_.clear();
  ++capacity_version_;
}

requirements_ptr scheduler::get_requirements(const child_options& options,
                                             std::string_view group) {
  if (options.spread.empty() && !options.max_per_node)
    group = {};
  util::codec::writer key;
  key.put(options.type);
  key.put(options.requirements);
  key.put(options.preferences);
  key.put(options.spread);
  for (const auto& [name, amount] : options.resources)
    if (amount > 0)
      key.put(name);
  auto feasibility_key_size = key.bytes.size();
  key.put(std::string{}); // A separator: no resource name is empty.
  key.put(options.resources);
  key.put(options.max_per_node);
  key.bytes += group;
  if (auto cached = requirements_cache_.find(key.bytes);
      cached != requirements_cache_.end())
    return cached->second;
  if (requirements_cache_.size() >= sweep_threshold_) {
    std::erase_if(requirements_cache_,
                  [](auto& entry) { return entry.second.use_count() == 1; });
    sweep_threshold_ = 2 * requirements_cache_.size() + 64;
  }
  auto created = std::make_shared<requirements>();
  created->id = ++last_requirements_id_;
  created->type = options.type;
  for (const auto& text : options.requirements)
    created->constraints.emplace_back(text, policy::constraint::parse(text));
  for (const auto& text : options.preferences)
    created->preferences.push_back(policy::constraint::parse(text));
  for (const auto& [name, amount] : options.resources)
    if (amount > 0)
      created->resources.emplace_back(name, amount);
  created->spread = options.spread;
  created->max_per_node = options.max_per_node.value_or(UINT32_MAX);
  created->group = group;
  created->feasibility_key = key.bytes.substr(0, feasibility_key_size);
  return requirements_cache_[std::move(key.bytes)] = created;
}

// -- selection ----------------------------------------------------------------

selection scheduler::select_node(std::string_view child, requirements& required,
                                 const std::string* previous_node) {
  if (required.rejected_version == capacity_version_)
    return {nullptr, required.pending_reason, required.id};
  const auto& feasible = get_feasible_nodes(required);
  count_group_members(required, feasible);
  candidate_node* best = nullptr;
  score best_score;
  for (size_t i = 0; i < feasible.entries.size(); ++i) {
    if (!has_capacity(required, feasible, i))
      continue;
    const auto& entry = feasible.entries[i];
    if (&entry.node->name == previous_node)
      return {entry.node, {}};
    if (auto node_score = compute_score(child, required, entry);
        !best || node_score < best_score) {
      best = entry.node;
      best_score = node_score;
    }
  }
  if (best != nullptr)
    return {best, {}};
  required.rejected_version = capacity_version_;
  required.pending_reason = format_pending_reason(required);
  return {nullptr, required.pending_reason, required.id};
}

const scheduler::feasible_nodes&
scheduler::get_feasible_nodes(const requirements& required) {
  constexpr size_t max_cache_size = 2048;
  if (auto cached = feasibility_cache_.find(required.feasibility_key);
      cached != feasibility_cache_.end())
    return cached->second;
  if (feasibility_cache_.size() >= max_cache_size)
    feasibility_cache_.clear();
  return feasibility_cache_[required.feasibility_key] = filter_nodes(required);
}

scheduler::feasible_nodes
scheduler::filter_nodes(const requirements& required) const {
  feasible_nodes result;
  std::unordered_map<std::string_view, uint32_t> domain_ids;
  for (auto* node : nodes_) {
    uint32_t domain = 0;
    if (!required.spread.empty()) {
      if (const auto* value = get_spread_domain(*node, required.spread))
        domain =
          domain_ids.try_emplace(*value, domain_ids.size() + 1).first->second;
      result.domains.push_back(domain);
    }
    const auto& offered = node->capabilities;
    if (!node->unavailable_reason.empty() || !required.is_satisfied_by(offered))
      continue;
    auto unmet_count =
      std::ranges::count_if(required.preferences, [&](const auto& preference) {
        return !preference.is_satisfied_by(offered);
      });
    result.entries.push_back(
      {node, static_cast<uint32_t>(unmet_count), domain});
    for (const auto& [name, amount] : required.resources)
      result.capacities.push_back(
        {policy::get_resource_amount(offered.resources, name),
         &node->reserved[name]});
  }
  return result;
}

void scheduler::count_group_members(const requirements& required,
                                    const feasible_nodes& feasible) {
  if (required.group.empty())
    return;
  node_member_counts_.assign(nodes_.size(), 0);
  domain_member_counts_.assign(nodes_.size() + 1, 0);
  if (auto group = groups_.find(required.group); group != groups_.end()) {
    for (auto [node, count] : group->second) {
      node_member_counts_[node->index] = count;
      if (!required.spread.empty())
        domain_member_counts_[feasible.domains[node->index]] += count;
    }
  }
  domain_member_counts_[0] = UINT32_MAX; // A node without the label ranks last.
}

bool scheduler::has_capacity(const requirements& required,
                             const feasible_nodes& feasible,
                             size_t entry_index) const {
  auto resource_count = required.resources.size();
  for (size_t i = 0; i < resource_count; ++i)
    if (auto [total, reserved] =
          feasible.capacities[entry_index * resource_count + i];
        total - *reserved < required.resources[i].second)
      return false;
  return required.group.empty()
         || node_member_counts_[feasible.entries[entry_index].node->index]
              < required.max_per_node;
}

scheduler::score
scheduler::compute_score(std::string_view child, const requirements& required,
                         const feasible_nodes::entry& entry) const {
  double rank = 0;
  try {
    if (rank_)
      rank = rank_(child, *entry.node);
  } catch (...) {
    rank = NAN;
  }
  return {required.spread.empty() ? 0 : domain_member_counts_[entry.domain],
          entry.unmet_preference_count, std::isnan(rank) ? HUGE_VAL : -rank,
          entry.node->load};
}

// -- explanations -------------------------------------------------------------

std::string scheduler::get_rejection_reason(const candidate_node& node,
                                            const requirements& required,
                                            bool include_amounts) const {
  if (!node.unavailable_reason.empty())
    return node.unavailable_reason;
  const auto& offered = node.capabilities;
  if (!std::ranges::contains(offered.child_types, required.type))
    return std::format("does not know the type {}", quote(required.type));
  for (const auto& [text, constraint] : required.constraints)
    if (!constraint.is_satisfied_by(offered))
      return std::format("does not meet {}", quote(text));
  for (const auto& [name, amount] : required.resources) {
    auto total = policy::get_resource_amount(offered.resources, name);
    auto free_amount = total - policy::get_resource_amount(node.reserved, name);
    if (total == 0)
      return std::format("has no {}", quote(name));
    if (free_amount < amount)
      return std::format("has too little {} free{}", quote(name),
                         include_amounts
                           ? std::format(": {} of {}, and it takes {}",
                                         free_amount, total, amount)
                           : "");
  }
  if (!required.group.empty()
      && node_member_counts_[node.index] >= required.max_per_node)
    return std::format("has reached max_per_node of {}", required.max_per_node);
  return {};
}

std::string
scheduler::format_pending_reason(const requirements& required) const {
  std::map<std::string, std::vector<std::string_view>> nodes_by_reason;
  for (const auto* node : nodes_)
    nodes_by_reason[get_rejection_reason(*node, required, false)].emplace_back(
      node->name);
  std::vector<std::string> clauses;
  clauses.reserve(nodes_by_reason.size());
  for (const auto& [text, names] : nodes_by_reason)
    clauses.push_back(std::format(
      "{} {}{}", names.front(), text,
      names.size() > 1 ? std::format(" (like {} more)", names.size() - 1)
                       : ""));
  return std::format("no node fits: {}", clauses.empty()
                                           ? "none is up"
                                           : util::join(clauses, "; "));
}

std::vector<node_fit> scheduler::explain_placement(std::string_view child,
                                                   const requirements& required,
                                                   const reservation& current) {
  update_usage(current, -1);
  const auto& feasible = get_feasible_nodes(required);
  count_group_members(required, feasible);
  std::multimap<score, const candidate_node*> ranked_nodes;
  for (size_t i = 0; i < feasible.entries.size(); ++i)
    if (has_capacity(required, feasible, i))
      ranked_nodes.emplace(compute_score(child, required, feasible.entries[i]),
                           feasible.entries[i].node);
  std::vector<node_fit> result;
  for (const auto& [node_score, node] : ranked_nodes) {
    auto [domain_member_count, unmet_count, negated_rank, load] = node_score;
    auto text = std::format("{}, with a load of {}",
                            node == current.node ? "has it" : "fits", load);
    if (domain_member_count == UINT32_MAX)
      text += std::format("; it lacks the label {}", quote(required.spread));
    else if (!required.spread.empty())
      text += std::format(
        "; {} {} has {} of the other replicas", required.spread,
        quote(*get_spread_domain(*node, required.spread)), domain_member_count);
    if (auto count = required.preferences.size(); count > 0)
      text += std::format("; it meets {} of {} preferences",
                          count - unmet_count, count);
    if (rank_)
      text += std::format("; its score is {}", std::to_string(-negated_rank));
    result.push_back({node->name, true, std::move(text)});
  }
  for (const auto* node : nodes_)
    if (auto text = get_rejection_reason(*node, required, true); !text.empty())
      result.push_back({node->name, false, std::move(text)});
  update_usage(current, +1);
  return result;
}

// -- reservations -------------------------------------------------------------

reservation scheduler::reserve(candidate_node& node,
                               requirements_ptr required) {
  reservation result{&node, std::move(required)};
  update_usage(result, +1);
  return result;
}

bool scheduler::release(reservation& target) {
  auto released = std::exchange(target, {});
  if (released.node == nullptr || !released.requirements->uses_capacity())
    return false;
  update_usage(released, -1);
  ++capacity_version_;
  return true;
}

void scheduler::update_usage(const reservation& target, int sign) {
  if (target.node == nullptr || !target.requirements->uses_capacity())
    return;
  auto& node = *target.node;
  const auto& required = *target.requirements;
  // No more is released than was reserved, so no usage becomes negative.
  SWACTOR_ASSERT(sign > 0 || node.reservation_count > 0);
  node.reservation_count += sign;
  for (const auto& [name, amount] : required.resources) {
    auto& reserved = node.reserved[name];
    reserved += sign * amount;
    SWACTOR_ASSERT(node.reservation_count > 0 || reserved == 0);
  }
  if (required.group.empty())
    return;
  auto& group = groups_[required.group];
  auto& member_count = group[&node];
  SWACTOR_ASSERT(sign > 0 || member_count > 0);
  member_count += sign;
  if (member_count == 0)
    group.erase(&node);
  if (group.empty())
    groups_.erase(required.group);
}

} // namespace swactor::placement
