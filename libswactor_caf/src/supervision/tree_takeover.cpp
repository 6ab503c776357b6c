#include "supervision/tree_takeover.hpp"

#include "policy/intensity_window.hpp"
#include "util/clock.hpp"

#include <algorithm>
#include <tuple>

namespace swactor::supervision {

namespace {

bool is_scheduled(child_state state) {
  return state == child_state::restarting || state == child_state::pending;
}

void import_windows(child& target, generation reported_generation,
                    const restart_state& state, duration age, time_point now) {
  if (const auto& limit = target.spec.options().intensity) {
    if (!target.window)
      target.window = std::make_unique<policy::intensity_window>(*limit);
    target.window->import_restarts(state.child_window, age, now);
  }
  if (target.supervisor) {
    auto& window = target.supervisor->window;
    if (reported_generation > target.generation)
      window.reset();
    window.import_restarts(state.supervisor_window, age, now);
  }
}

} // namespace

restart_state tree_takeover::get_restart_state(const child& target,
                                               time_point now) {
  restart_state result{target.state, target.failure_count};
  if (is_scheduled(target.state)) {
    result.handled_token = target.token;
    result.remaining_backoff = std::max(target.backoff_deadline, now) - now;
  }
  if (target.window)
    result.child_window = target.window->export_restarts(now);
  if (target.supervisor)
    result.supervisor_window = target.supervisor->window.export_restarts(now);
  return result;
}

child& tree_takeover::restore_child(child& parent, child_spec spec,
                                    uint64_t start_index, bool is_declared,
                                    persisted_state stored_state,
                                    std::string_view reason) {
  auto& restored = table_.allocate(parent, std::move(spec), start_index);
  restored.is_declared = is_declared;
  restored.stored_state = stored_state;
  restored.reason.assign(reason);
  // No counter includes an inactive child, so `set_state` is not needed.
  if (stored_state == persisted_state::finished)
    restored.state = child_state::finished;
  else if (stored_state == persisted_state::failed)
    restored.state = child_state::failed;
  if (restored.supervisor)
    restored.supervisor->keeps_child_states = !restored.is_stored_inactive();
  effects_.on_child_changed(restored);
  return restored;
}

void tree_takeover::restore_counts(child& target,
                                   uint32_t charged_restart_count,
                                   uint32_t failure_count) {
  if (!policy_.has_stored_counts(target))
    return;
  target.counted_restart_count = charged_restart_count;
  target.failure_count = failure_count;
}

void tree_takeover::restore_last_status(child& target, const std::string* node,
                                        const child_status& status,
                                        const restart_state& state,
                                        duration age, time_point now) {
  auto recency = std::tie(status.generation, status.restarts)
                 <=> std::tie(target.generation, target.restart_count);
  if (std::is_lt(recency))
    return;
  import_windows(target, status.generation, state, age, now);
  bool is_running = state.state == child_state::running;
  // Within one generation, `running` is the more recent state.
  if (std::is_eq(recency) && !is_running)
    return;
  target.node = node;
  target.generation = status.generation;
  target.restart_count = status.restarts;
  if (target.is_stored_inactive())
    return;
  target.reason.assign(status.last_exit);
  target.running_since = is_running ? now - age - status.uptime : never;
  target.backoff_deadline =
    state.remaining_backoff > age
      ? util::add_saturating(now, state.remaining_backoff - age)
      : time_point{};
  target.is_restart_counted = is_scheduled(state.state);
  // A stored count is reset by its timer, which also writes the store.
  if (!policy_.has_stored_counts(target)) {
    bool is_reset =
      is_running
      && status.uptime + age >= policy_.get_backoff(target).reset_after;
    target.failure_count = is_reset ? 0 : state.failure_count;
  }
  if (target.supervisor) {
    bool is_continued = is_running
                          ? target.stored_state == persisted_state::started
                          : state.state == child_state::starting;
    target.supervisor->continues_generation = is_continued;
    target.is_restart_counted = target.is_restart_counted || is_continued;
  }
}

void tree_takeover::adopt_instance(child& target, const start_result& placement,
                                   generation current, child_state state,
                                   time_point now,
                                   const instance_history& history) {
  target.token = placement.token;
  target.node = placement.node;
  target.generation = current;
  target.restart_count = history.restart_count;
  if (!policy_.has_stored_counts(target))
    target.failure_count = history.failure_count;
  // All ancestors of a live instance are alive too.
  for (auto* adopted = &target; !adopted->is_alive();
       adopted = &table_.get_parent(*adopted)) {
    adopted->last_start_cause = child::start_cause::restart;
    adopted->is_restart_counted = false;
    adopted->backoff_deadline = {};
    if (adopted != &target)
      state = adopted->stored_state == persisted_state::started
                ? child_state::running
                : child_state::starting;
    adopted->has_finished_starting = state != child_state::starting;
    bool is_continued =
      adopted->supervisor
      && std::exchange(adopted->supervisor->continues_generation, false);
    if (!is_continued || adopted->running_since == never)
      adopted->running_since = now - history.uptime;
    adopted->generation = std::max(adopted->generation, generation{1});
    table_.set_state(*adopted, state);
    lifecycle_.schedule_failure_count_reset(*adopted);
  }
}

void tree_takeover::resume_children(child& supervisor) {
  // Roots are independent of each other, and need no sequence.
  auto* boot = &supervisor == &table_.get_sentinel_root()
                 ? nullptr
                 : &launcher_.open_boot_sequence(supervisor);
  // Independent children that ran concurrently also restart concurrently.
  bool is_ordered = supervisor.stored_state != persisted_state::started
                    || supervisor.supervisor->ties_siblings;
  bool has_losses = false;
  table_.for_each_child(supervisor, [&](child& member) {
    if (member.is_alive()) {
      resume_adopted_child(member, is_ordered ? boot : nullptr);
    } else if (!member.is_stored_inactive()) {
      member.has_unhandled_loss = is_presumed_lost(member);
      has_losses = has_losses || member.has_unhandled_loss;
      launcher_.schedule_boot(member, child::start_cause::restart,
                              is_ordered || member.supervisor ? boot : nullptr);
    }
  });
  if (boot != nullptr)
    sequencer::close(*boot);
  if (has_losses)
    exits_.handle_inherited_losses(supervisor);
}

void tree_takeover::resume_adopted_child(child& survivor, sequence* boot) {
  if (survivor.supervisor) {
    // Even a supervisor that is to stop supervises each child until that child
    // is stopped.
    if (launcher_.try_prepare_supervisor(survivor))
      resume_children(survivor);
  } else if (policy_.needs_start_record(survivor)
             && survivor.stored_state == persisted_state::none) {
    table_.set_stored_state(survivor, persisted_state::started);
  }
  if (survivor.is_stored_inactive()) {
    survivor.next_action = child::post_exit_action::deactivate;
    lifecycle_.stop(survivor, stop_mode::graceful);
  } else if (boot != nullptr && survivor.state != child_state::running) {
    sequencer_.append(*boot, survivor);
  }
}

bool tree_takeover::is_presumed_lost(const child& target) const {
  bool has_started = target.stored_state == persisted_state::started;
  bool may_have_run = !target.is_root() && !policy_.needs_start_record(target);
  // A supervisor that had started has only lost its children. Any other child
  // may have failed, with the restart of its siblings still outstanding.
  return target.supervisor ? may_have_run && !has_started
                           : may_have_run || has_started;
}

} // namespace swactor::supervision
