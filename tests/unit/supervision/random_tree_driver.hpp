#pragma once

#include "unit/supervision/tree_fixture.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <format>

namespace swactor::test {

/// Sends random events to a random tree, and throws at the first violated
/// invariant. A seed replays a run.
class random_tree_driver : public tree_fixture {
public:
  explicit random_tree_driver(uint32_t seed)
    : tree_fixture(seed % 2 == 0 ? owner_kind::node : owner_kind::program),
      is_clustered_(seed % 2 == 0),
      rng_(seed) {
    strategy_registry.add("scattered", make_strategy<random_group_strategy>);
  }

  void run(int step_count) {
    for (auto root_count = is_clustered_ ? 1 + generate_below(2) : 1;
         root_count > 0; --root_count)
      trees->add_root(make_random_supervisor(0));
    if (generate_below(3) != 0)
      run_until_idle();
    for (int i = 0; i < step_count; ++i) {
      inject_event();
      if (generate_below(3) != 0)
        trees->advance(now);
      trees->get_status(now);
    }
    if (generate_below(4) != 0)
      expect_recovery();
    trees->shut_down(generate_below(4) == 0 ? supervision::stop_mode::kill
                                            : supervision::stop_mode::graceful,
                     now);
    run_until_idle();
    expect(trees->has_ended() && instances.empty() && trees->is_idle(),
           "all has ended");
    expect_no_work();
  }

  supervision::start_result
  start_instance(const supervision::child& target) override {
    auto result = tree_fixture::start_instance(target);
    if (is_clustered_ && result.token != fencing_token{}
        && target.spec.options().restart == temporary)
      expect(started_temporaries_.insert(target.get_name()).second,
             "a temporary starts once");
    return result;
  }

  void stop_instance(const supervision::child& target,
                     supervision::stop_mode mode) override {
    tree_fixture::stop_instance(target, mode);
    if (mode == supervision::stop_mode::kill || !is_order_enforced(target))
      return;
    for (auto id = target.next_sibling; id != supervision::no_child;
         id = trees->get_child(id).next_sibling)
      expect(!trees->get_child(id).is_alive() || trees->get_child(id).is_stuck
               || trees->get_child(id).next_action
                    == supervision::child::post_exit_action::none,
             "later siblings stop first");
  }

  void on_child_changed(const supervision::child& target) override {
    bool is_new_state =
      std::exchange(states_[target.get_name()], target.state) != target.state;
    if (!is_new_state || target.state != child_state::starting
        || !is_order_enforced(target))
      return;
    for (auto id = target.previous_sibling; id != supervision::no_child;
         id = trees->get_child(id).previous_sibling) {
      const auto& earlier = trees->get_child(id);
      expect(is_inactive(earlier.state) || earlier.state == child_state::running
               || earlier.state == child_state::stopping
               || manually_controlled_.contains(earlier.get_name()),
             "earlier siblings start first");
    }
  }

  /// The specs and events of the run, for the report of a failure.
  std::string event_log;

private:
  static void expect(bool condition, std::string_view invariant) {
    if (!condition)
      throw util::error_exception{errc::refused, "violated invariant: {}",
                                  invariant};
  }

  uint32_t generate_below(size_t bound) {
    return static_cast<uint32_t>(rng_() % bound);
  }

  bool is_order_enforced(const supervision::child& target) const {
    const auto& strategy =
      trees->get_child(target.parent).spec.supervisor()->options().strategy;
    return (strategy == one_for_all || strategy == rest_for_one)
           && !is_adopting_
           && !manually_controlled_.contains(target.get_name());
  }

  child_spec make_random_child(int depth, bool may_be_significant) {
    auto spec = depth < 3 && generate_below(4) == 0
                  ? make_random_supervisor(depth)
                  : make_worker(generate_name());
    auto type =
      std::array{permanent, permanent, transient, temporary}[generate_below(4)];
    spec.restart(type);
    spec.significant(may_be_significant && type != permanent
                     && generate_below(2) == 0);
    if (generate_below(8) == 0)
      spec.max_restarts(generate_below(3));
    if (generate_below(4) == 0)
      spec.shutdown(std::chrono::milliseconds{generate_below(50)});
    event_log += std::format("{} {}{}; ", spec.name(), name_of(type),
                             spec.options().significant ? " significant" : "");
    return spec;
  }

  child_spec make_random_supervisor(int depth) {
    std::array<std::string_view, 5> strategy_names{
      one_for_one, one_for_all, rest_for_one, notify, "scattered"};
    supervisor_spec spec{generate_name()};
    spec.strategy(strategy_names[generate_below(strategy_names.size())]);
    spec.intensity(generate_below(2) == 0 ? generate_below(3) : 50,
                   std::chrono::seconds{1});
    if (generate_below(4) == 0)
      spec.auto_shutdown(static_cast<auto_shutdown>(1 + generate_below(2)));
    event_log += std::format("{} {} {{ ", spec.name(), spec.options().strategy);
    if (spec.options().strategy == one_for_one && generate_below(3) == 0)
      spec.pool(make_worker("model"));
    for (auto child_count = spec.pool_model() ? 0 : generate_below(5);
         child_count > 0; --child_count)
      spec.child(make_random_child(depth + 1, spec.options().auto_shutdown
                                                != auto_shutdown::never));
    event_log += "} ";
    return spec;
  }

  std::string generate_name() {
    return names_.emplace_back(std::format("n{}", names_.size()));
  }

  supervision::supervision_tree::callback make_checked_callback() {
    pending_command_ids_.insert(++command_count_);
    return [this, id = command_count_](const util::error&) {
      expect(pending_command_ids_.erase(id) == 1,
             "a command is answered only once");
    };
  }

  void inject_event() {
    auto name = names_[generate_below(names_.size())];
    auto choice = generate_below(20);
    if (choice < 11 && !instances.empty())
      return inject_instance_event(
        std::next(instances.begin(), generate_below(instances.size()))->first);
    if (choice < 16)
      return inject_command(name);
    if (choice == 16) {
      log_event("toggle placement of", name);
      if (unplaceable_children.erase(name) == 0)
        unplaceable_children.insert(name);
      trees->retry_pending();
    } else if (choice == 17) {
      log_event("wait", "");
      now += std::chrono::milliseconds{1 << generate_below(12)};
    } else if (choice == 18) {
      log_event("run until idle:", run_until_idle());
    } else if (is_clustered_) {
      replace_leader();
    }
  }

  void inject_instance_event(std::string name) {
    auto entry = instances.at(name);
    auto choice = generate_below(12);
    if (choice < 5) {
      log_event("respond", name);
      try_complete_transition(name);
    } else if (choice < 9) {
      auto kind = static_cast<exit_kind>(generate_below(3));
      log_event(name_of(kind), name);
      report_exit(name, kind);
      stale_instances_.push_back(entry);
    } else if (choice == 9) {
      log_event("evict", name);
      trees->evict_child(entry.id, "drained", now);
    } else if (choice == 10 && entry.state == child_state::stopping) {
      log_event("stuck", name);
      trees->on_stuck(entry.id, entry.token, now);
    } else if (!stale_instances_.empty()) {
      auto stale = stale_instances_[generate_below(stale_instances_.size())];
      trees->on_started(stale.id, stale.token, now);
      trees->on_stuck(stale.id, stale.token, now);
      trees->on_exited(stale.id, stale.token, exit_kind::failure, "stale", now);
    }
  }

  void inject_command(const std::string& name) {
    auto choice = generate_below(6);
    log_event(
      std::array{"start", "stop", "remove", "kill", "add", "add"}[choice],
      name);
    if (choice < 3)
      manually_controlled_.insert(name);
    if (choice == 0)
      trees->start_child(name, make_checked_callback());
    else if (choice == 1)
      trees->stop_child(name, make_checked_callback(), now);
    else if (choice == 2)
      trees->remove_child(name, make_checked_callback(), now);
    else if (choice == 3)
      std::ignore = trees->kill_child(name, now);
    else
      trees->add_child(name, make_random_child(2, false),
                       make_checked_callback());
  }

  void replace_leader() {
    std::set<std::string> lost;
    for (const auto& entry : instances)
      if (generate_below(4) == 0)
        lost.insert(entry.first);
    log_event("new leader loses", util::join(lost));
    pending_command_ids_.clear();
    is_adopting_ = true;
    change_leader(lost);
    is_adopting_ = false;
  }

  void log_event(std::string_view action, std::string_view subject) {
    event_log += std::format("\n{} {}", action, subject);
  }

  void expect_recovery() {
    unplaceable_children.clear();
    trees->retry_pending();
    run_until_idle();
    for (int i = 0; i < 100 && trees->get_next_deadline() != never; ++i)
      advance_time(std::chrono::minutes{1});
    for (const auto& entry : trees->get_status(now).children) {
      const auto& target = *trees->find_child(entry.name);
      bool should_run = trees->get_child(target.parent).is_alive()
                        && !target.is_stored_inactive()
                        && (is_clustered_ || !entry.supervisor.empty());
      bool is_running = target.state == child_state::running;
      expect(is_running || (!should_run && is_inactive(target.state)),
             std::format("{} should run, and is {}", entry.name,
                         name_of(target.state)));
      expect(!is_running || trees->get_child(target.parent).is_alive(),
             "there is no orphan");
      expect(target.supervisor || is_running == instances.contains(entry.name),
             "states match instances");
    }
    expect(trees->is_idle() == instances.empty(),
           "idle means that nothing runs");
    expect_no_work();
  }

  void expect_no_work() {
    expect(pending_command_ids_.empty(), "every command is answered");
    expect(trees->get_backlog_size() == 0, "no sequence or waiter is left");
    expect(trees->get_next_deadline() == never, "no timer is left");
  }

  /// Restarts random siblings, so that groups overlap.
  struct random_group_strategy : restart_strategy {
    decision on_exit(const child_exit&, const siblings& children) override {
      std::vector<std::string> others;
      for (const auto& entry : children)
        if (rng() % 3 == 0)
          others.emplace_back(entry.name);
      return decision::restart(std::move(others));
    }

    std::minstd_rand rng;
  };

  bool is_clustered_;
  bool is_adopting_ = false;
  std::mt19937 rng_;
  std::vector<std::string> names_;
  std::set<std::string> manually_controlled_;
  std::map<std::string, child_state> states_;
  std::set<std::string> started_temporaries_;
  std::vector<instance> stale_instances_;
  std::set<int> pending_command_ids_;
  int command_count_ = 0;
};

} // namespace swactor::test
