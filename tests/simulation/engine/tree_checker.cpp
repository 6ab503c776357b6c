#include "coordination/ids.hpp"
#include "simulation/engine/simulated_cluster.hpp"
#include "util/overloaded.hpp"
#include "util/strings.hpp"

#include <format>

namespace swactor::sim {

namespace {

using presence = child_model::presence;

bool has_begun_to_stop(child_state state) {
  return state == child_state::stopping || state == child_state::restarting
         || is_inactive(state);
}

bool is_finished_or_failed(child_state state) {
  return state == child_state::finished || state == child_state::failed;
}

bool is_exclusive(const simulated_instance& target) {
  return target.lease != coordination::lease_id{};
}

/// Tells whether `target` is alive under a valid lease, so that a leader must
/// assume that it runs.
bool holds_valid_lease(const simulated_instance& target) {
  return target.is_alive && is_exclusive(target)
         && target.owner->get_valid_lease() == target.lease;
}

/// Returns an instance in `subtree` that satisfies `predicate`, or null.
template <class Predicate>
const simulated_instance* find_in_subtree(const child_model& subtree,
                                          Predicate predicate) {
  for (const auto* candidate : subtree.instances)
    if (predicate(*candidate))
      return candidate;
  for (const auto* descendant : subtree.children)
    if (const auto* found = find_in_subtree(*descendant, predicate))
      return found;
  return nullptr;
}

/// Returns an instance that satisfies `predicate`, among the siblings that
/// start after `child` and restart together with it.
template <class Predicate>
const simulated_instance* find_in_later_siblings(const child_model& child,
                                                 Predicate predicate) {
  if (child.parent == nullptr || !child.parent->restarts_siblings())
    return nullptr;
  for (const auto* sibling : child.parent->children)
    if (sibling->rank > child.rank)
      if (const auto* found = find_in_subtree(*sibling, predicate))
        return found;
  return nullptr;
}

/// Tells whether no ancestor has had a reason to stop or start `child`.
bool has_undisturbed_ancestors(const child_model& child) {
  return child.parent == nullptr
         || !child.parent->matches_self_or_ancestor(
           [](const child_model& ancestor) {
             return ancestor.has_begun_to_stop || ancestor.is_command_target
                    || ancestor.restarts_siblings()
                    || ancestor.has_strategy("restart_dependents");
           });
}

/// Tells whether anything other than a failure may have restarted `child` after
/// it ended, or reset its restart count.
bool can_be_reset(const child_model& child) {
  return child.is_start_requested
         || child.parent->matches_self_or_ancestor(
           [](const child_model& ancestor) {
             return ancestor.is_start_requested || ancestor.restarts_siblings()
                    || ancestor.has_strategy("restart_dependents")
                    || ancestor.spec.supervisor->auto_shutdown
                         != auto_shutdown::never;
           });
}

} // namespace

std::string describe(const simulated_instance& target) {
  return std::format("{}#{}", target.command.name,
                     number(target.command.token) % 10'000'000);
}

// -- model --------------------------------------------------------------------

child_model&
tree_checker::add_models(const std::vector<protocol::flat_spec>& tree,
                         child_model* parent) {
  std::vector<child_model*> path{parent};
  for (const auto& spec : tree) {
    path.resize(spec.depth + size_t{1});
    auto& model = children[spec.name] = {spec, path.back()};
    model.is_declared = parent == nullptr;
    model.existence =
      model.is_declared || spec.depth > 0 ? presence::present : model.existence;
    if (model.parent != nullptr) {
      model.rank = spec.depth == 0 ? SIZE_MAX : model.parent->children.size();
      model.parent->children.push_back(&model);
    }
    path.push_back(&model);
    const auto& options = spec.options;
    cluster_.trace("*", "{}{} {} {} {}{}{}{}",
                   std::string(2 * (path.size() - 2), ' '), spec.name,
                   name_of(options.restart), name_of(options.failover),
                   spec.supervisor ? spec.supervisor->strategy : "",
                   spec.pool ? " pool" : "", util::join(options.requirements),
                   options.significant ? " significant" : "");
  }
  return *path[1];
}

void tree_checker::declare_tree(const std::vector<protocol::flat_spec>& tree) {
  add_models(tree, nullptr);
}

void tree_checker::on_config_reloaded() {
  for (auto& [name, child] : children) {
    if (!child.is_declared)
      continue;
    child.instances.clear();
    // A temporary child is declared again, with its descendants.
    if (!is_persistent(child)) {
      child.must_stay_inactive = child.is_stopped = child.has_ended = false;
      child.charged_restart_count = 0;
      child.failed_instance = nullptr;
    }
  }
}

child_model& tree_checker::get_child(const std::string& name) {
  if (auto found = children.find(name); found != children.end())
    return found->second;
  auto& pool = children.at(name.substr(0, name.rfind('-')));
  return add_models({{name, 0, pool.spec.pool.value(), {}, {}}}, &pool);
}

void tree_checker::check_generated_name(
  const protocol::command_result& result) {
  if (get_error(result))
    return;
  auto& child = get_child(std::get<child_status>(result).name);
  if (std::exchange(child.is_name_issued, true))
    throw violation{"durability", "the pool name {} is issued twice",
                    child.spec.name};
  child.existence = presence::present;
  ++cluster_.event_counts["pool name issued"];
}

bool tree_checker::is_persistent(const child_model& child) {
  return !child.matches_self_or_ancestor([](const child_model& model) {
    const auto& options = model.spec.options;
    bool may_end = options.restart != permanent || options.max_restarts
                   || model.is_command_target
                   || !has_undisturbed_ancestors(model);
    return options.restart == temporary
           || (model.parent != nullptr && model.parent->spec.pool && may_end);
  });
}

worker::registry_replica::callback
tree_checker::on_request(const protocol::leader_command& command) {
  return std::visit(
    util::overloaded{
      [this](const protocol::apply_request& request) {
        return on_apply(request.roots);
      },
      [this](const protocol::add_request& request) { return on_add(request); },
      [this](const protocol::remove_request& request) {
        return on_child_request(request);
      },
      [this](const protocol::stop_request& request) {
        return on_child_request(request);
      },
      [this](const protocol::start_request& request) {
        return on_child_request(request);
      },
      [this](const protocol::kill_request& request) {
        return on_child_request(request);
      },
      [](const auto&) { return worker::registry_replica::callback{}; },
    },
    command);
}

worker::registry_replica::callback
tree_checker::on_add(const protocol::add_request& request) {
  auto parent = children.find(request.supervisor);
  if (parent == children.end())
    return {};
  if (request.spec.front().name.empty())
    return [this](const auto& result) { check_generated_name(result); };
  return [&child = add_models(request.spec, &parent->second)](
           const protocol::command_result& result) {
    if (!get_error(result) && child.existence == presence::unknown)
      child.existence = presence::present;
  };
}

template <class Request>
worker::registry_replica::callback
tree_checker::on_child_request(const Request& request) {
  constexpr bool is_stop = std::same_as<Request, protocol::stop_request>;
  constexpr bool is_removal = std::same_as<Request, protocol::remove_request>;
  auto found = children.find(request.name);
  if (found == children.end())
    return {};
  auto& child = found->second;
  child.is_command_target = true;
  child.is_stop_requested |= is_stop;
  child.is_removal_requested |= is_removal;
  child.is_start_requested |= std::same_as<Request, protocol::start_request>;
  return [&child](const protocol::command_result& result) {
    if (get_error(result))
      return;
    if (is_removal)
      child.existence = presence::removed;
    else if (is_stop)
      child.must_stay_inactive = child.is_stopped = true;
  };
}

worker::registry_replica::callback
tree_checker::on_apply(const std::vector<protocol::flat_spec>& trees) {
  std::vector<std::pair<child_model*, arguments>> changed_args;
  for (const auto& spec : trees) {
    auto& child = children.at(spec.name);
    if (spec.options.args == child.spec.options.args)
      continue;
    child.is_command_target = child.is_start_requested = true;
    changed_args.emplace_back(&child, spec.options.args);
  }
  return [changed_args](const protocol::command_result& result) {
    if (!get_error(result))
      for (const auto& [child, args] : changed_args)
        child->expected_args = args;
  };
}

void tree_checker::on_elected(coordination::epoch epoch) {
  latest_epoch_ = std::max(latest_epoch_, epoch);
}

void tree_checker::on_leader_status(const tree_status& status) {
  for (const auto& entry : status.children)
    if (entry.type == "supervisor" && has_begun_to_stop(entry.state))
      children.at(entry.name).has_begun_to_stop = true;
}

void tree_checker::on_status_published(const child_status& status) {
  auto& child = get_child(status.name);
  if (status.state == child_state::running) {
    child.last_running_token = status.token;
    check_restart_limit(child, status);
  }
  if (!is_finished_or_failed(status.state) || child.spec.supervisor)
    return;
  child.must_stay_inactive = true;
  // A child that makes its supervisor escalate shows as failed too.
  child.has_ended = child.has_ended || status.state == child_state::finished
                    || status.reason.starts_with("gave up");
}

void tree_checker::check_restart_limit(child_model& child,
                                       const child_status& status) {
  const auto* failed = child.failed_instance;
  if (failed == nullptr || status.token <= failed->command.token)
    return;
  child.failed_instance = nullptr;
  // A failure is not counted if no leader received it, or if a leader was
  // stopping the child. The count is committed if the same leader reported the
  // failure and the next start.
  if (child.failure_epoch != child.start_epoch
      || status.last_exit != name_of(exit_kind::failure)
      || child.is_command_target || !has_undisturbed_ancestors(child)
      || can_be_reset(child) || failed->owner->is_leaving()
      || failed->owner->node.is_drain_requested)
    return;
  // An exit that was not yet stored is lost with its node's lease. `last_exit`
  // then still shows the failure before it.
  if (!failed->owner->is_alive()
      || (is_exclusive(*failed)
          && failed->owner->get_valid_lease() != failed->lease))
    return;
  if (auto limit = child.spec.options.max_restarts;
      ++child.charged_restart_count > limit.value_or(UINT32_MAX))
    throw violation{
      "durability", "{} has {} restarts under a max_restarts of {}",
      child.spec.name, child.charged_restart_count, limit.value_or(0)};
}

void tree_checker::on_instance_exited(const simulated_instance& exited,
                                      exit_kind kind) {
  auto& child = children.at(exited.command.name);
  const auto& options = child.spec.options;
  child.has_exited_cleanly =
    child.has_exited_cleanly || kind == exit_kind::clean;
  if (kind == exit_kind::failure
      && exited.command.token == child.last_running_token
      && is_exclusive(exited) && !exited.scheduled_exit) {
    child.failed_instance = &exited;
    child.failure_epoch = {};
  }
  // If the leader may have missed the start, the child is only placed again,
  // and its siblings do not restart.
  if (kind == exit_kind::failure
      && exited.command.token == child.last_running_token
      && options.restart != temporary && !options.max_restarts)
    child.last_crashed_token = exited.command.token;
}

std::vector<const simulated_instance*>
tree_checker::get_live_instances(const std::string& name) const {
  auto result = children.at(name).instances;
  std::erase_if(result, [](const simulated_instance* candidate) {
    return !candidate->is_alive;
  });
  return result;
}

// -- safety -------------------------------------------------------------------

void tree_checker::on_instance_started(const simulated_instance& started) {
  auto& child = get_child(started.command.name);
  if (!child.instances.empty() && child.spec.options.restart == temporary
      && !child.is_start_requested)
    throw violation{"temporary", "{} is a second instance of a temporary child",
                    describe(started)};
  // An eager child's start command may arrive after the command that replaces
  // it.
  if (is_exclusive(started)) {
    check_predecessors(child, started);
    check_start_order(child, started);
    if (child.matches_self_or_ancestor(
          [](auto& model) { return model.existence == presence::removed; }))
      throw violation{"durability", "{} starts after an acknowledged remove",
                      describe(started)};
    check_inactive_state(child, started);
  } else if (!get_live_instances(started.command.name).empty()) {
    ++cluster_.event_counts["eager child runs twice"];
  }
  for (const auto* previous : child.instances)
    if (previous->command.token == started.command.token)
      throw violation{"at most one", "{} reuses a token", describe(started)};
  child.last_token = std::max(child.last_token, started.command.token);
  child.instances.push_back(&started);
}

void tree_checker::check_inactive_state(const child_model& child,
                                        const simulated_instance& started) {
  if (child.matches_self_or_ancestor([](const child_model& model) {
        return model.is_stopped && !model.is_start_requested;
      }))
    throw violation{"durability", "{} starts after an acknowledged stop",
                    describe(started)};
  if (child.has_ended && !can_be_reset(child))
    throw violation{"durability",
                    "{} starts after the child finished or was given up on",
                    describe(started)};
  if (child.must_stay_inactive && !child.is_start_requested
      && has_undisturbed_ancestors(child))
    throw violation{"durability", "{} starts although the child is inactive",
                    describe(started)};
}

void tree_checker::check_predecessors(const child_model& child,
                                      const simulated_instance& started) {
  if (started.command.token <= child.last_token)
    throw violation{"at most one",
                    "{} has a token no greater than its predecessor's",
                    describe(started)};
  if (started.owner->get_valid_lease() != started.lease)
    throw violation{"at most one", "{} has no valid lease", describe(started)};
  for (const auto* previous : get_live_instances(child.spec.name)) {
    if (holds_valid_lease(*previous))
      throw violation{"at most one", "{} starts while {} holds a valid lease",
                      describe(started), describe(*previous)};
    throw violation{"no overlap", "{} starts while {} is alive",
                    describe(started), describe(*previous)};
  }
}

void tree_checker::check_start_order(const child_model& child,
                                     const simulated_instance& started) {
  auto is_older = [&started](const simulated_instance& other) {
    return holds_valid_lease(other)
           && other.command.token < started.command.token;
  };
  if (!child.is_start_requested)
    if (const auto* later_sibling = find_in_later_siblings(child, is_older))
      throw violation{"order", "{} starts while the later {} still runs",
                      describe(started), describe(*later_sibling)};
  if (!child.parent->restarts_siblings())
    return;
  for (const auto* sibling : child.parent->children)
    if (sibling->rank < child.rank && !sibling->is_command_target)
      for (const auto* earlier : sibling->instances)
        if (is_older(*earlier) && !earlier->is_ready
            && !earlier->scheduled_exit)
          throw violation{"order", "{} starts before {} is ready",
                          describe(started), describe(*earlier)};
}

void tree_checker::on_stop_requested(const simulated_instance& target) {
  const auto& child = children.at(target.command.name);
  if (!holds_valid_lease(target) || target.scheduled_exit
      || child.is_command_target)
    return;
  // At a drain's deadline, a temporary child is stopped without its siblings.
  if (child.spec.options.restart == temporary
      && target.owner->node.is_drain_requested)
    return;
  if (has_undisturbed_ancestors(child) && !target.owner->is_leaving()
      && !target.owner->node.is_drain_requested)
    throw violation{"adoption", "{} is stopped without a cause",
                    describe(target)};
  auto is_still_running = [](const simulated_instance& other) {
    return holds_valid_lease(other) && !other.is_stuck;
  };
  if (const auto* later_sibling =
        find_in_later_siblings(child, is_still_running))
    throw violation{"order", "{} is stopped before the later {} has exited",
                    describe(target), describe(*later_sibling)};
}

void tree_checker::on_event(coordination::epoch epoch,
                            const event& reported_event) {
  auto& child = get_child(reported_event.child);
  if (reported_event.kind == event_kind::started)
    child.start_epoch = epoch;
  if (reported_event.kind == event_kind::failed
      && reported_event.reason == name_of(exit_kind::failure))
    child.failure_epoch = epoch;
  if (!child.spec.supervisor
      || (reported_event.kind != event_kind::stopped
          && reported_event.kind != event_kind::failed))
    return;
  child.has_begun_to_stop = true;
  // A deposed leader does not know the instances that started later.
  if (epoch != latest_epoch_)
    return;
  if (const auto* orphan = find_in_subtree(child, holds_valid_lease))
    throw violation{"no orphans", "{} outlives {}", describe(*orphan),
                    reported_event.child};
}

// -- convergence --------------------------------------------------------------

std::optional<violation>
tree_checker::find_violation(const tree_status& status) {
  std::map<std::string_view, const child_status*> by_name;
  for (const auto& entry : status.children) {
    by_name.emplace(entry.name, &entry);
    if (entry.supervisor.empty() && entry.state == child_state::failed
        && last_retry_time_ < time_point{10min})
      last_retry_time_ = cluster_.now();
  }
  for (const auto& [name, child] : children) {
    auto found = by_name.find(name);
    if (found != by_name.end()) {
      if (child.matches_self_or_ancestor(
            [](auto& model) { return model.existence == presence::removed; }))
        return violation{"durability",
                         "{} is listed after an acknowledged remove", name};
      if (auto found_violation = find_violation(child, *found->second, status))
        return found_violation;
    } else if (!get_live_instances(name).empty()) {
      return violation{"no orphans", "{} runs, but is in no tree", name};
    } else if (is_persistent(child)
               && !child.matches_self_or_ancestor([](auto& model) {
                    return model.existence != presence::present
                           || model.is_removal_requested;
                  })) {
      return violation{"durability", "{} is in no tree", name};
    }
  }
  return std::nullopt;
}

std::optional<violation>
tree_checker::find_violation(const child_model& child,
                             const child_status& status,
                             const tree_status& full_status) {
  const auto& name = child.spec.name;
  const auto& options = child.spec.options;
  auto live_instances = get_live_instances(name);
  bool is_running =
    status.state == child_state::running && !child.spec.supervisor;
  const auto* parent_status = full_status.find(status.supervisor);
  bool is_parent_active =
    parent_status == nullptr || !is_inactive(parent_status->state);
  if (is_running
      && (live_instances.empty()
          || live_instances.back()->command.token != status.token)
      && live_instances.size() < 2)
    return violation{"at least one",
                     "{} is listed as running, but that instance is not alive",
                     name};
  if (live_instances.size() > (is_running && is_parent_active ? 1 : 0))
    return violation{is_running ? "exactly one" : "no orphans",
                     "{} is {} with {} live instances", name,
                     name_of(status.state), live_instances.size()};
  if (is_running && child.expected_args
      && live_instances.front()->command.options.args != child.expected_args)
    return violation{"durability",
                     "{} runs with the args from before an acknowledged apply",
                     name};
  auto is_older = [&status](const simulated_instance& other) {
    return other.is_alive && other.command.token < status.token;
  };
  if (is_running && !child.is_start_requested)
    if (const auto* later_sibling = find_in_later_siblings(child, is_older))
      return violation{"order", "{} is older than {}", describe(*later_sibling),
                       name};
  if (is_running && child.parent->has_strategy(one_for_all))
    for (const auto* sibling : child.parent->children)
      if (sibling->last_crashed_token > status.token
          && !sibling->is_command_target)
        return violation{"order", "{} outlives {}", name, sibling->spec.name};
  bool is_never_restarted =
    child.parent != nullptr && child.parent->has_strategy(notify);
  bool has_cause = false;
  switch (status.state) {
    case child_state::running:
      has_cause = true;
      break;
    case child_state::pending:
      has_cause =
        status.reason.starts_with("waits") || !has_feasible_node(child);
      break;
    case child_state::stopped:
      has_cause = child.is_stop_requested || child.is_start_requested
                  || child.is_removal_requested
                  || (parent_status != nullptr
                      && parent_status->state != child_state::running);
      break;
    case child_state::finished:
      has_cause = (child.has_exited_cleanly || child.has_begun_to_stop)
                  && (options.restart != permanent || is_never_restarted
                      || !parent_status);
      break;
    case child_state::failed:
      has_cause =
        parent_status != nullptr
        && (is_never_restarted || options.max_restarts || options.intensity
            || options.backoff || parent_status->state != child_state::running);
      break;
    default:
      break;
  }
  if (has_cause)
    return std::nullopt;
  return violation{"at least one", "{} is {}: {}", name, name_of(status.state),
                   status.reason};
}

bool tree_checker::has_feasible_node(const child_model& child) const {
  const auto& options = child.spec.options;
  return std::ranges::any_of(cluster_.nodes, [&](const simulated_node& node) {
    if (node.process == nullptr || cluster_.is_draining(node))
      return false;
    const auto& [labels, resources, types, strategies] = node.capabilities;
    if (!options.resources.empty()
        && node.process->host.get_used_slot_count()
               + options.resources.at("slots")
             > resources.at("slots"))
      return false;
    return options.requirements.empty()
           || node.capabilities.labels.contains(options.requirements.front());
  });
}

} // namespace swactor::sim
