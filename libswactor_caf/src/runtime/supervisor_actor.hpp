#pragma once

#include "runtime/name_binder.hpp"
#include "supervision/spec_validator.hpp"
#include "util/error.hpp"

#include <condition_variable>

namespace swactor::runtime {

/// The progress of a supervisor or a node, on which other threads can wait.
struct lifecycle_monitor {
  struct progress {
    /// All children have started once.
    bool has_started = false;
    /// A stuck child prevents the shutdown from completing.
    bool is_stuck = false;
    /// All children have exited, and their factories and context are released.
    bool has_ended = false;
    util::error failure;
  };

  template <class Function>
  void update(Function modify) {
    std::scoped_lock guard{mutex_};
    modify(progress_);
    changed_.notify_all();
  }

  /// Returns the progress once it has ended or satisfies `predicate`, or after
  /// `timeout`.
  template <class Predicate>
  progress wait(duration timeout, Predicate predicate) {
    std::unique_lock guard{mutex_};
    changed_.wait_for(guard, caf_compat::clamp_timeout(timeout), [&] {
      return progress_.has_ended || predicate(progress_);
    });
    return progress_;
  }

private:
  std::mutex mutex_;
  std::condition_variable changed_;
  progress progress_;
};

/// Returns the rules for a spec that runs in this process. The result refers to
/// `registered_factories`.
supervision::validation_context
make_local_validation_context(const factories& registered_factories);

struct supervisor_setup {
  std::vector<child_spec> roots;
  std::shared_ptr<environment> env;
  std::shared_ptr<runtime::lifecycle_monitor> lifecycle;
  /// Set on a node, where names end in `@node`.
  name_change_callback publish_name{};
  /// Set on a node. Called for each event.
  std::function<void(const event&)> publish_event{};
};

/// Supervises trees whose children all run in this process. It quits only after
/// they have exited, even when it is killed.
class supervisor_actor : public state_machine_actor,
                         private supervision::tree_effects,
                         private child_runner::listener {
public:
  supervisor_actor(caf::actor_config& config, supervisor_setup setup);

  const char* name() const override {
    return "swactor.supervisor";
  }

  /// Shuts the tree down as soon as no child is running or scheduled.
  void end_when_idle() noexcept {
    ends_when_idle_ = true;
  }

private:
  struct instance_command {
    supervision::child_id id;
    /// Empty for a start.
    std::optional<supervision::stop_mode> stop{};
  };

  caf::message_handler get_handlers() override;
  time_point advance(time_point now) override;
  void on_exit_request(const caf::error& reason) override;

  void on_exit() override;

  void add_child(std::string_view supervisor, const child_spec& spec);
  void quit_with_result();

  /// Publishes the changed names, and then the events, so that a lookup after
  /// an event or a response sees the change.
  void publish_changes();

  /// Publishes the changes, and then executes the queued starts and stops.
  void execute_commands();

  /// Runs a command, and answers with its outcome.
  template <class Command>
  void run_command(Command command);

  // supervision::tree_effects
  supervision::start_result
  start_instance(const supervision::child& target) override;
  void stop_instance(const supervision::child& target,
                     supervision::stop_mode mode) override;
  void on_child_changed(const supervision::child& target) override;
  void on_child_erased(const supervision::child& target) override;
  void report_event(event_kind kind, const supervision::child& target,
                    std::string_view reason) override;

  // child_runner::listener
  void on_started(uint32_t slot, fencing_token token) override;
  void on_ready(uint32_t slot, fencing_token token) override;
  void on_unhealthy(uint32_t slot, fencing_token token) override;
  void on_stuck(uint32_t slot, fencing_token token) override;
  void on_exited(uint32_t slot, fencing_token token, exit_kind kind,
                 std::string_view reason) override;

  supervisor_setup setup_;
  /// `@node` on a node.
  std::string name_suffix_;
  std::optional<supervision::supervision_tree> tree_;
  std::optional<runtime::child_runner> runner_;
  std::optional<name_binder> name_binder_;
  std::vector<event> events_;
  std::vector<instance_command> commands_;
  /// The only root of a tree that a program owns, and else `no_child`.
  supervision::child_id root_id_ = supervision::no_child;
  fencing_token last_token_;
  time_point now_{};
  /// The reason of the exit request. Empty until there is one.
  caf::error exit_reason_;
  bool ends_when_idle_ = false;
};

} // namespace swactor::runtime
