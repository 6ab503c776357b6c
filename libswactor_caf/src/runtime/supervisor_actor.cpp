#include "runtime/supervisor_actor.hpp"

#include "caf_compat/core.hpp"
#include "runtime/error.hpp"
#include "supervision/spec_preparation.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/ids.hpp"
#include "util/strings.hpp"

#include <format>

namespace swactor::runtime {

supervision::validation_context
make_local_validation_context(const factories& registered_factories) {
  auto check = [&registered_factories](const child_spec& child) {
    registered_factories.resolve(child);
  };
  return {.strategies = registered_factories.strategies(),
          .check_factory = check,
          .allows_placement = false};
}

supervisor_actor::supervisor_actor(caf::actor_config& config,
                                   supervisor_setup setup)
  : state_machine_actor(config),
    setup_(std::move(setup)),
    name_suffix_(setup_.publish_name ? std::format("@{}", setup_.env->node)
                                     : ""),
    // Without a store, only the wall clock orders tokens across process
    // restarts.
    last_token_(fencing_token{util::get_wall_time_us()}) {
  // Adding a root starts nothing yet, but registers its names at once.
  using owner = supervision::supervision_tree::owner_kind;
  runner_.emplace(*this, static_cast<listener&>(*this), setup_.env);
  tree_.emplace(static_cast<supervision::tree_effects&>(*this),
                setup_.env->factories.strategies(),
                setup_.publish_name ? owner::node : owner::program,
                static_cast<uint32_t>(std::to_underlying(last_token_)));
  name_binder_.emplace(*tree_, *runner_, *setup_.env, setup_.publish_name);
  for (const auto& root : std::exchange(setup_.roots, {})) {
    auto id =
      tree_->add_root(supervision::append_name_suffix(root, name_suffix_));
    root_id_ = setup_.publish_name ? supervision::no_child : id;
  }
  publish_changes();
}

template <class Command>
void supervisor_actor::run_command(Command command) {
  now_ = boot_clock::now();
  command([this, respond = make_responder()](const util::error& result,
                                             auto&&... values) {
    publish_changes();
    respond(result, std::forward<decltype(values)>(values)...);
  });
  advance_now(now_);
}

caf::message_handler supervisor_actor::get_handlers() {
  // The roots must be starting by the time that the first command is read.
  now_ = boot_clock::now();
  tree_->advance(now_);
  execute_commands();
  return {
    [this](add_child_atom, const child_spec& spec) {
      add_child(root_id_ == supervision::no_child
                  ? ""
                  : tree_->get_child(root_id_).get_name(),
                spec);
    },
    [this](add_child_atom, const std::string& supervisor,
           const child_spec& spec) { add_child(supervisor, spec); },
    [this](remove_child_atom, const std::string& name) {
      run_command(
        [&](auto respond) { tree_->remove_child(name, respond, now_); });
    },
    [this](start_child_atom, const std::string& name) {
      run_command([&](auto respond) { tree_->start_child(name, respond); });
    },
    [this](stop_child_atom, const std::string& name) {
      run_command(
        [&](auto respond) { tree_->stop_child(name, respond, now_); });
    },
    [this](kill_child_atom, const std::string& name) {
      run_command([&](auto respond) {
        auto result = tree_->kill_child(name, now_);
        // The response confirms that the kill has been sent.
        execute_commands();
        respond(result.error_or({}));
      });
    },
    [this](status_atom) {
      make_responder()({}, tree_->get_status(boot_clock::now()));
    },
    [this](lookup_atom, const std::string& name) {
      auto found =
        detail::find_typed_instance<caf::actor>(setup_.env->names, name);
      make_responder()(found
                         ? util::error{}
                         : from_caf_error(found.error(), errc::unknown_name),
                       found ? *found : caf::actor{});
    },
    [this](observe_atom, const caf::actor& observer) {
      if (observer)
        setup_.env->events.add(caf::actor_cast<handle>(observer));
    },
    [this](observe_atom, const caf_compat::handle& observer) {
      if (observer)
        setup_.env->events.add(observer);
    },
  };
}

void supervisor_actor::add_child(std::string_view supervisor,
                                 const child_spec& spec) {
  run_command([&](auto respond) {
    child_spec prepared_spec;
    try {
      prepared_spec = supervision::prepare_added_spec(
        *tree_, supervisor, spec,
        make_local_validation_context(setup_.env->factories), name_suffix_);
    } catch (const util::error_exception& exception) {
      return respond(exception.get_error());
    }
    tree_->add_child(
      supervisor, prepared_spec,
      [respond = std::move(respond),
       name = prepared_spec.name()](const util::error& result) mutable {
        respond(result, std::move(name));
      });
  });
}

time_point supervisor_actor::advance(time_point now) {
  now_ = now;
  // A kill must reach the runner before the runner reports that child's exit.
  if (!commands_.empty())
    execute_commands();
  runner_->poll(now);
  tree_->advance(now);
  if (ends_when_idle_ && tree_->is_idle() && !exit_reason_) {
    exit_reason_ = caf::exit_reason::user_shutdown;
    tree_->shut_down(supervision::stop_mode::graceful, now);
    tree_->advance(now);
  }
  execute_commands();
  if (tree_->has_ended()
      && (exit_reason_ || root_id_ != supervision::no_child)) {
    quit_with_result();
    return never;
  }
  return std::min(runner_->get_next_deadline(), tree_->get_next_deadline());
}

void supervisor_actor::publish_changes() {
  name_binder_->flush();
  if (events_.empty())
    return;
  if (setup_.publish_event)
    for (const auto& reported : events_)
      setup_.publish_event(reported);
  setup_.env->events.publish(events_);
  events_.clear();
}

void supervisor_actor::execute_commands() {
  publish_changes();
  for (auto [id, stop] : commands_) {
    const auto& target = tree_->get_child(id);
    if (stop)
      runner_->stop(id, *stop, now_);
    else
      runner_->start(id, target.spec, target.token, target.generation, now_);
  }
  commands_.clear();
}

void supervisor_actor::on_exit_request(const caf::error& reason) {
  bool is_kill = reason == caf::exit_reason::kill;
  if (!exit_reason_ || is_kill)
    exit_reason_ = reason;
  now_ = boot_clock::now();
  tree_->shut_down(is_kill ? supervision::stop_mode::kill
                           : supervision::stop_mode::graceful,
                   now_);
  advance_now();
}

void supervisor_actor::quit_with_result() {
  auto reason = exit_reason_;
  if (root_id_ != supervision::no_child && (!reason || ends_when_idle_))
    reason =
      ends_when_idle_ || tree_->get_child(root_id_).state == child_state::failed
        ? to_caf_error(tree_->get_first_failure())
        : caf::error{};
  finish(exit_reason_ = reason);
}

void supervisor_actor::on_exit() {
  auto failure = tree_->get_first_failure();
  name_binder_.reset();
  tree_.reset();
  runner_.reset();
  auto setup = std::exchange(setup_, {});
  if (!setup.publish_name)
    setup.env->close(exit_reason_);
  setup.lifecycle->update([&failure](lifecycle_monitor::progress& progress) {
    progress.has_ended = true;
    progress.failure = std::move(failure);
  });
}

supervision::start_result
supervisor_actor::start_instance(const supervision::child& target) {
  last_token_ = util::get_successor(last_token_);
  commands_.push_back({target.id});
  return {last_token_, setup_.publish_name ? &setup_.env->node : nullptr};
}

void supervisor_actor::stop_instance(const supervision::child& target,
                                     supervision::stop_mode mode) {
  commands_.push_back({target.id, mode});
}

void supervisor_actor::on_child_changed(const supervision::child& target) {
  name_binder_->mark_changed(target);
  if (target.id == root_id_ && target.state == child_state::running) {
    publish_changes();
    setup_.lifecycle->update(
      [](auto& progress) { progress.has_started = true; });
  }
}

void supervisor_actor::on_child_erased(const supervision::child& target) {
  name_binder_->erase_name(target);
}

void supervisor_actor::report_event(event_kind kind,
                                    const supervision::child& target,
                                    std::string_view reason) {
  auto& env = *setup_.env;
  if (kind == event_kind::stuck && tree_->get_depth(target) == 0) {
    publish_changes();
    setup_.lifecycle->update([this](lifecycle_monitor::progress& progress) {
      progress.is_stuck = true;
      progress.failure = tree_->get_first_failure();
    });
  }
  if (!env.log && !env.events.has_observers() && !setup_.publish_event)
    return;
  auto reported = supervision::make_event(kind, target, reason);
  try {
    if (env.log)
      log_event(env.log, reported);
  } catch (...) {
    // An exception from the log sink drops the line, and is not propagated.
  }
  // Publish in small batches, so that a fast observer does not lose events.
  if (events_.size() == event_stream::capacity / 8)
    publish_changes();
  events_.push_back(std::move(reported));
}

void supervisor_actor::on_started(uint32_t slot, fencing_token token) {
  tree_->on_started(slot, token, now_);
}

void supervisor_actor::on_ready(uint32_t slot, fencing_token token) {
  tree_->on_ready(slot, token, now_);
}

void supervisor_actor::on_unhealthy(uint32_t slot, fencing_token) {
  // The instance loses its name now, so that refs hold messages for its
  // successor.
  std::ignore = tree_->kill_child(tree_->get_child(slot).get_name(), now_);
}

void supervisor_actor::on_stuck(uint32_t slot, fencing_token token) {
  tree_->on_stuck(slot, token, now_);
}

void supervisor_actor::on_exited(uint32_t slot, fencing_token token,
                                 exit_kind kind, std::string_view reason) {
  tree_->on_exited(slot, token, kind, reason, now_);
}

} // namespace swactor::runtime
