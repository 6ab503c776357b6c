#pragma once

#include "supervision/supervision_tree.hpp"
#include "util/error.hpp"
#include "util/ids.hpp"
#include "util/strings.hpp"

#include <format>
#include <map>
#include <set>

namespace swactor::test {

/// A `supervision_tree` with fake instances, a store and a virtual clock.
class tree_fixture : public supervision::tree_effects {
public:
  using owner_kind = supervision::supervision_tree::owner_kind;

  struct instance {
    supervision::child_id id;
    fencing_token token;
    swactor::generation generation;
    child_state state = child_state::starting;
    bool is_killed = false;
  };

  explicit tree_fixture(owner_kind kind = owner_kind::program) : kind_(kind) {
    trees.emplace(*this, strategy_registry, kind_, 1);
  }

  /// Adds a root, and returns the resulting trace.
  std::string start_root(const child_spec& root) {
    trees->add_root(root);
    return run_until_idle();
  }

  /// Reports the exit of an instance, without advancing the tree.
  void report_exit(const std::string& name, exit_kind kind) {
    auto exited = instances.at(name);
    instances.erase(name);
    trees->on_exited(exited.id, exited.token, kind, "boom", now);
  }

  std::string exit_and_run(const std::string& name,
                           exit_kind kind = exit_kind::failure) {
    report_exit(name, kind);
    return run_until_idle();
  }

  /// Completes the start or the stop of an instance. Returns false if the
  /// instance is running.
  bool try_complete_transition(const std::string& name) {
    auto& entry = instances.at(name);
    if (entry.state == child_state::running)
      return false;
    if (entry.state == child_state::stopping) {
      trace_.push_back(
        std::format("{}{}", entry.is_killed ? "kill " : "stop ", name));
      report_exit(name, entry.is_killed ? exit_kind::failure : exit_kind::lost);
    } else if (failing_start_counts[name] > 0) {
      --failing_start_counts[name];
      trace_.push_back(std::format("fail {}", name));
      report_exit(name, exit_kind::failure);
    } else {
      entry.state = child_state::running;
      trace_.push_back(std::format("start {}", name));
      trees->on_started(entry.id, entry.token, now);
    }
    return true;
  }

  /// Runs until only time or a slow instance could change anything, and returns
  /// the starts and stops since the last call.
  std::string run_until_idle() {
    for (bool has_progress = true; has_progress;) {
      trees->advance(now);
      has_progress = false;
      for (const auto& [name, entry] : std::map{instances})
        if (!slow_children.contains(name) || entry.is_killed)
          has_progress = (!unresponsive_children.contains(name)
                          && try_complete_transition(name))
                         || has_progress;
    }
    return util::join(std::exchange(trace_, {}), ", ");
  }

  std::string advance_time(duration elapsed) {
    now += elapsed;
    return run_until_idle();
  }

  /// Replaces the tree by one that is restored from the store and the
  /// survivors.
  void change_leader(const std::set<std::string>& lost = {}) {
    trees.emplace(*this, strategy_registry, kind_, 1);
    restore_children("");
    for (const auto& name : lost)
      instances.erase(name);
    for (auto& [name, entry] : instances) {
      entry.id = trees->find_child(name)->id;
      trees->adopt_instance(entry.id, {entry.token}, entry.generation,
                            entry.state, now);
    }
    trees->resume(now);
  }

  /// Returns a callback that appends its result to `result_codes`.
  supervision::supervision_tree::callback make_callback() {
    return [this](const util::error& result) {
      result_codes.push_back(result.code);
    };
  }

  child_status get_status(std::string_view name) const {
    const auto* found = trees->find_child(name);
    if (found == nullptr)
      throw util::error_exception{errc::no_such_child, name};
    return trees->get_status(*found, now);
  }

  std::string_view get_state(std::string_view name) const {
    return trees->find_child(name) != nullptr ? name_of(get_status(name).state)
                                              : "gone";
  }

  supervision::start_result
  start_instance(const supervision::child& target) override {
    if (unplaceable_children.contains(target.get_name()))
      return {.pending_reason = "no room"};
    last_token_ = util::get_successor(last_token_);
    instance created{target.id, last_token_,
                     util::get_successor(target.generation)};
    if (!instances.emplace(target.get_name(), created).second)
      throw util::error_exception{errc::already_running, "two instances of {}",
                                  target.get_name()};
    return {last_token_};
  }

  void stop_instance(const supervision::child& target,
                     supervision::stop_mode mode) override {
    auto& entry = instances.at(target.get_name());
    entry.state = child_state::stopping;
    entry.is_killed = entry.is_killed || mode == supervision::stop_mode::kill;
  }

  void on_child_changed(const supervision::child&) override {}

  void on_child_erased(const supervision::child& target) override {
    if (instances.contains(target.get_name()))
      throw util::error_exception{
        errc::already_running, "erased the live child {}", target.get_name()};
    store_.erase(target.get_name());
  }

  void report_event(event_kind kind, const supervision::child& target,
                    std::string_view) override {
    events.insert(std::format("{} {}", name_of(kind), target.get_name()));
  }

  void save_child(const supervision::child& target) override {
    store_[target.get_name()] = {
      target.start_index, trees->get_child(target.parent).get_name(),
      target.spec, target.is_declared, target.stored_state};
  }

  strategies strategy_registry;
  std::optional<supervision::supervision_tree> trees;
  time_point now{};
  std::map<std::string, instance> instances;
  /// The number of upcoming starts that fail, by child.
  std::map<std::string, int> failing_start_counts;
  /// `run_until_idle` completes no transition of these, unless they are killed.
  std::set<std::string> slow_children;
  /// These do not exit even when killed.
  std::set<std::string> unresponsive_children;
  std::set<std::string> unplaceable_children;
  std::vector<errc> result_codes;
  std::multiset<std::string> events;

private:
  struct record {
    uint64_t start_index;
    std::string parent;
    child_spec spec;
    bool is_declared;
    supervision::persisted_state stored_state;
  };

  void restore_children(const std::string& supervisor) {
    std::map<uint64_t, record> records;
    for (const auto& [name, entry] : store_)
      if (entry.parent == supervisor)
        records.emplace(entry.start_index, entry);
    const auto* parent = trees->find_child(supervisor);
    for (const auto& [start_index, entry] : records) {
      trees->restore_child(
        parent != nullptr ? parent->id : supervision::no_child, entry.spec,
        start_index, entry.is_declared, entry.stored_state, {});
      if (entry.spec.supervisor() != nullptr)
        restore_children(entry.spec.name());
    }
  }

  owner_kind kind_;
  fencing_token last_token_{};
  std::map<std::string, record> store_;
  std::vector<std::string> trace_;
};

inline child_spec make_worker(std::string name, restart_type type = permanent) {
  return child_of_type(std::move(name), "worker").restart(type);
}

/// Returns a supervisor with no backoff and a high intensity limit.
inline supervisor_spec
make_supervisor_spec(std::string name, std::string_view strategy,
                     const std::vector<child_spec>& children) {
  supervisor_spec result{std::move(name)};
  result.strategy(strategy).backoff(backoff::none());
  result.intensity(10'000, std::chrono::seconds{10});
  for (const auto& spec : children)
    result.child(spec);
  return result;
}

} // namespace swactor::test
