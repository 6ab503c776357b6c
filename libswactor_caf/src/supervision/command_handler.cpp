#include "supervision/command_handler.hpp"

#include "policy/intensity_window.hpp"
#include "supervision/replicas.hpp"
#include "supervision/status_builder.hpp"
#include "util/assert.hpp"
#include "util/strings.hpp"

#include <format>

namespace swactor::supervision {

namespace {

util::error make_no_such_child_error(std::string_view name) {
  return {errc::no_such_child, "there is no child named {}", quote(name)};
}

std::expected<void, util::error>
check_accepts_children(const child& supervisor) {
  if (supervisor.is_starting_or_running())
    return {};
  if (supervisor.parent == no_child)
    return std::unexpected{
      util::error{errc::not_running, "the trees have been shut down"}};
  return std::unexpected{util::error{errc::not_running, "supervisor {} is {}",
                                     quote(supervisor.get_name()),
                                     name_of(supervisor.state)}};
}

} // namespace

child_id command_handler::add_root(const child_spec& spec) {
  if (auto result = check_addition(table_.get_sentinel_root(), spec); !result)
    throw util::error_exception{result.error()};
  auto& root = table_.insert(table_.get_sentinel_root(), spec, true);
  lifecycle_.schedule_start(root, child::start_cause::boot);
  sequencer_.mark_due(root);
  return root.id;
}

void command_handler::add_child(std::string_view supervisor,
                                const child_spec& spec,
                                command_callback callback) {
  auto* parent = find_or_reject(supervisor, callback);
  if (parent == nullptr)
    return;
  if (!parent->supervisor)
    return callback(
      {errc::invalid_argument, "{} is not a supervisor", quote(supervisor)});
  if (auto result = check_addition(*parent, spec); !result)
    return callback(result.error());
  parent->supervisor->has_edited_children = true;
  if (!spec.options().replicas)
    return request_start(table_.insert(*parent, spec, false),
                         child::start_cause::added, std::move(callback));
  // A replica that fails to start is retried, and does not cancel the set.
  for_each_replica(spec, [&](const child_spec& replica) {
    request_ordered_start(table_.insert(*parent, replica, false));
  });
  callback({});
}

void command_handler::start_child(std::string_view name,
                                  command_callback callback) {
  auto* target = find_or_reject(name, callback);
  if (target == nullptr)
    return;
  if (auto result = check_accepts_children(table_.get_parent(*target)); !result)
    return callback(result.error());
  // A root that awaits its retry has the status `failed`, and can be started.
  if (target->is_root() && target->state == child_state::restarting)
    target->backoff_deadline = {};
  else if (!is_inactive(target->state))
    return callback({errc::already_running, "{} is already {}", quote(name),
                     name_of(target->state)});
  target->failure_count = 0;
  target->window.reset();
  request_start(*target, child::start_cause::manual, std::move(callback));
}

void command_handler::stop_child(std::string_view name,
                                 command_callback callback) {
  auto* target = find_or_reject(name, callback);
  if (target == nullptr)
    return;
  bool is_erased =
    target->is_temporary()
    || table_.get_parent(*target).spec.supervisor()->pool_model();
  request_stop(
    *target, is_erased ? post_exit_action::erase : post_exit_action::deactivate,
    std::move(callback));
}

void command_handler::remove_child(std::string_view name,
                                   command_callback callback) {
  auto* target = find_or_reject(name, callback);
  if (target == nullptr)
    return;
  if (target->is_root())
    return callback({errc::invalid_argument,
                     "{} is a root, which can be stopped but not removed",
                     quote(name)});
  request_stop(*target, post_exit_action::erase, std::move(callback));
}

std::expected<void, util::error>
command_handler::kill_child(std::string_view name) {
  auto* target = table_.find(name);
  if (target == nullptr)
    return std::unexpected{make_no_such_child_error(name)};
  if (!target->is_alive())
    return std::unexpected{util::error{
      errc::not_running, "{} is {}", quote(name),
      name_of(
        build_child_status(table_, *target, lifecycle_.get_time()).state)}};
  lifecycle_.stop(*target, stop_mode::kill);
  return {};
}

std::string command_handler::generate_name(child& pool,
                                           std::string_view suffix) {
  constexpr size_t max_prefix_size = 200;
  std::string_view prefix = pool.get_name();
  prefix = util::truncate_utf8(prefix.substr(0, prefix.size() - suffix.size()),
                               max_prefix_size);
  auto format_name = [&](uint64_t number) {
    return std::format("{}-{}{}", prefix, number, suffix);
  };
  auto& name_count = pool.supervisor->generated_name_count;
  auto name = format_name(++name_count);
  while (table_.find(name) != nullptr)
    name = format_name(++name_count);
  name.resize(name.size() - suffix.size());
  return name;
}

void command_handler::remove_siblings(const std::vector<child_id>& ids,
                                      const command_callback& callback) {
  SWACTOR_ASSERT(!ids.empty());
  auto& parent = table_.get_parent(table_[ids.front()]);
  bool is_ordered =
    parent.is_starting_or_running() && parent.supervisor->ties_siblings;
  auto* stop_sequence = is_ordered ? &sequencer_.open(parent) : nullptr;
  for (auto id : ids)
    request_stop(table_[id], post_exit_action::erase, callback, stop_sequence);
  if (is_ordered)
    sequencer::close(*stop_sequence);
}

void command_handler::declare_child(child& supervisor, const child_spec& spec) {
  auto& created = table_.insert(supervisor, spec, true);
  if (supervisor.is_starting_or_running())
    request_ordered_start(created);
}

void command_handler::redefine_child(child& target, const child_spec& spec,
                                     bool is_changed) {
  table_.replace_spec(target, spec);
  target.is_declared = true;
  if (is_changed) {
    target.window.reset();
    target.counted_restart_count = 0;
    target.failure_count = 0;
    effects_.on_spec_changed(target);
  }
  effects_.save_child(target);
  effects_.on_child_changed(target);
  if (is_changed && target.supervisor)
    reconfigure_supervisor(target);
  else if (is_changed)
    reconfigure_leaf_child(target);
}

void command_handler::move_to_end(child& target) {
  // The child must wait for its new predecessors, and the pending queue is
  // ordered by the old `start_index`.
  if (target.state == child_state::pending)
    table_.set_state(target, child_state::restarting);
  auto previous_index = target.start_index;
  table_.move_to_end(target);
  exits_.on_start_index_changed(target, previous_index);
  if (auto* current = target.sequence) {
    sequencer_.insert(*current, target);
    current->stop_cursor = current->members.size();
  }
  sequencer_.mark_due(target);
  effects_.save_child(target);
  effects_.on_child_changed(target);
}

child* command_handler::find_or_reject(std::string_view name,
                                       const command_callback& callback) {
  auto* target = table_.find(name);
  if (target == nullptr)
    callback(make_no_such_child_error(name));
  return target;
}

std::expected<void, util::error>
command_handler::check_addition(const child& parent, const child_spec& spec) {
  if (auto result = check_accepts_children(parent); !result)
    return result;
  if (auto checked = table_.check_added_quota(spec); !checked)
    return checked;
  return table_.check_names(spec);
}

void command_handler::request_start(child& target, child::start_cause cause,
                                    command_callback callback) {
  if (callback)
    commands_.insert(target, awaited_transition::start, std::move(callback));
  target.reason = {};
  lifecycle_.schedule_start(target, cause);
  // While its siblings start in order, the child starts in that order too.
  auto& parent = table_.get_parent(target);
  if (auto* latest = parent.supervisor->latest_sequence)
    sequencer_.insert(*latest, target);
  else if (parent.supervisor->ties_siblings)
    sequencer_.insert(sequencer_.open(parent), target);
  sequencer_.mark_due(target);
}

void command_handler::request_ordered_start(child& target) {
  if (auto& parent = table_.get_parent(target);
      parent.supervisor->latest_sequence == nullptr)
    sequencer_.open(parent);
  request_start(target, child::start_cause::restart, {});
}

void command_handler::request_stop(child& target, post_exit_action action,
                                   command_callback callback,
                                   sequence* stop_sequence) {
  if (target.is_stuck)
    return callback(
      {errc::stuck, "{} is {}", quote(target.get_name()), target.reason});
  commands_.insert(target, awaited_transition::stop, std::move(callback));
  // On a node, `stopped` replaces `finished` and `failed`, which a restart of
  // the supervisor or of a sibling can clear.
  if (action == post_exit_action::deactivate
      && (!target.is_stored_inactive() || table_.is_owned_by_node()))
    table_.set_stored_state(target, persisted_state::stopped);
  if (target.is_alive()) {
    target.set_final_action(action);
    if (stop_sequence != nullptr)
      sequencer_.append(*stop_sequence, target);
    else
      lifecycle_.stop(target, stop_mode::graceful);
  } else if (action == post_exit_action::erase) {
    lifecycle_.erase(target);
  } else {
    if (!is_inactive(target.state) || table_.is_owned_by_node())
      lifecycle_.deactivate(target, child_state::stopped);
    commands_.complete(target, awaited_transition::stop);
  }
}

void command_handler::reconfigure_supervisor(child& supervisor) {
  supervisor.supervisor->window =
    policy::intensity_window{supervisor.spec.supervisor()->options().intensity};
  if (!supervisor.is_starting_or_running()
      || !launcher_.try_prepare_supervisor(supervisor))
    return;
  // The new strategy may need a record of the starts that have happened.
  table_.for_each_child(supervisor, [this](child& member) {
    if (member.is_alive() && !member.supervisor
        && member.stored_state == persisted_state::none
        && policy_.needs_start_record(member))
      table_.set_stored_state(member, persisted_state::started);
  });
}

void command_handler::reconfigure_leaf_child(child& target) {
  if (target.is_alive()) {
    exits_.evict(target, "its settings have changed");
  } else if (!is_inactive(target.state)) {
    target.backoff_deadline = {};
    // The placement class may have changed, so the child is retried alone.
    if (target.state == child_state::pending)
      launcher_.defer_start(target);
    sequencer_.mark_due(target);
  } else if (target.is_stored_inactive()
             && target.stored_state != persisted_state::stopped
             && table_.get_parent(target).is_starting_or_running()) {
    request_ordered_start(target);
  }
}

} // namespace swactor::supervision
