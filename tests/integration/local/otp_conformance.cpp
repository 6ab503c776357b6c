// Replays scenarios that were recorded from the supervisor of
// Erlang/OTP 29.0.1. Each line of the file has a tree, and steps with all that
// OTP did in them.

#include "support/workers.hpp"
#include "util/strings.hpp"

#include <nlohmann/json.hpp>

#include <format>
#include <fstream>
#include <iostream>

using namespace swactor;
using namespace swactor::test;
using nlohmann::json;

namespace {

/// What the children of one scenario share.
class scenario_state {
public:
  /// Makes the next starts of some children fail.
  void set_failing_starts(const json& failing) {
    std::scoped_lock guard{mutex_};
    failing_ = failing.get<std::map<std::string, int>>();
  }

  bool should_fail_start(const std::string& name) {
    std::scoped_lock guard{mutex_};
    return failing_[name]-- > 0;
  }

  trace log;

private:
  std::mutex mutex_;
  std::map<std::string, int> failing_;
};

class scenario_actor : public caf::event_based_actor {
public:
  scenario_actor(caf::actor_config& config, const child_context& context,
                 std::shared_ptr<scenario_state> shared)
    : event_based_actor(config),
      name_(context.name()),
      state_(std::move(shared)) {}

  caf::behavior make_behavior() override {
    bool should_fail = state_->should_fail_start(name_);
    state_->log.add(
      std::format("{}{}", should_fail ? "fail " : "start ", name_));
    if (should_fail)
      throw std::runtime_error{"refused"};
    is_running_ = true;
    return {[this](const std::string& reason) {
      is_running_ = false;
      quit(reason == "crash" ? caf::make_error(caf::sec::runtime_error)
           : reason == "shutdown"
             ? caf::make_error(caf::exit_reason::user_shutdown)
             : caf::error{});
    }};
  }

  void on_exit() override {
    if (is_running_)
      state_->log.add(std::format("stop {}", name_));
  }

private:
  std::string name_;
  std::shared_ptr<scenario_state> state_;
  bool is_running_ = false;
};

template <class Enum>
Enum parse_enum_value(const json& text) {
  auto names = enum_names(Enum{});
  auto found = std::ranges::find(names, text.get<std::string>());
  REQUIRE(found != names.end());
  return static_cast<Enum>(found - names.begin());
}

class scenario_runner {
public:
  scenario_runner(caf::actor_system& system, const json& scenario)
    : system_(system), scenario_(scenario) {}

  /// Executes `step`, and returns it with the actual trace, reply and state.
  json run_step(json step) {
    state_->set_failing_starts(step.at("failing"));
    if (auto reply = execute_action(step))
      step["reply"] = *reply == errc::none ? "ok" : name_of(*reply);
    auto children = wait_until_stable();
    step["alive"] = children.has_value();
    step["children"] = children.value_or(json::object());
    step["trace"] = state_->log.take_lines();
    return step;
  }

private:
  child_spec make_spec(const json& entry) const {
    return child<scenario_actor>(entry.at("name"), this_child, state_)
      .restart(parse_enum_value<restart_type>(entry.at("restart")))
      .significant(entry.at("significant"));
  }

  void launch_tree() {
    supervisor_spec spec{"root"};
    spec.strategy(scenario_.at("strategy").get<std::string>())
      .intensity(scenario_.at("intensity"), 1h)
      .backoff(backoff::none())
      .auto_shutdown(
        parse_enum_value<auto_shutdown>(scenario_.at("auto_shutdown")));
    for (const auto& entry : scenario_.at("children"))
      spec.child(make_spec(entry));
    tree_ = require_value(supervisor::launch(system_, spec));
  }

  void exit_child(const std::string& name, const std::string& reason) {
    auto events = tree_->events();
    send_anonymously(require_value(tree_->lookup(name)), reason);
    await_event(events,
                reason == "crash" ? event_kind::failed : event_kind::stopped,
                name);
  }

  std::optional<errc> execute_action(const json& step) {
    const auto& action = step.at("do");
    if (action == "add")
      return get_errc(tree_->add(make_spec(step.at("spec"))));
    if (action == "stop")
      return get_errc(tree_->stop(step.at("child")));
    if (action == "start")
      return get_errc(tree_->start(step.at("child")));
    if (action == "remove")
      return get_errc(tree_->remove(step.at("child")));
    if (action == "boot")
      launch_tree();
    else if (action == "exit")
      exit_child(step.at("child"), step.at("reason"));
    else if (action == "shutdown")
      tree_->shutdown(test_timeout);
    else
      FAIL("unknown step " << action);
    return std::nullopt;
  }

  /// Waits until no child is starting, stopping or restarting. Returns the
  /// children, or `nullopt` if the tree has ended.
  std::optional<json> wait_until_stable() const {
    for (auto events = tree_->events();;) {
      auto status = tree_->status();
      if (!status)
        return std::nullopt;
      auto children = json::object();
      bool is_transitioning = false;
      for (const auto& child : status->children) {
        is_transitioning |=
          child.state != child_state::running && !is_inactive(child.state);
        children[child.name] = is_inactive(child.state) ? "stopped" : "running";
      }
      children.erase("root");
      if (!is_transitioning)
        return children;
      REQUIRE(get_errc(events.next(test_timeout)) != errc::timeout);
    }
  }

  caf::actor_system& system_;
  const json& scenario_;
  std::shared_ptr<scenario_state> state_ = std::make_shared<scenario_state>();
  std::optional<supervisor> tree_;
};

} // namespace

TEST_CASE_METHOD(local_system, "otp_conformance") {
  const char* path_override = std::getenv("SWACTOR_OTP_TRACES");
  std::string path = path_override != nullptr ? path_override
                                              : SWACTOR_SOURCE_DIR
                       "/tests/data/otp-traces.jsonl";
  CAPTURE(path);
  std::ifstream file{path};
  size_t scenario_count = 0;
  for (std::string line; std::getline(file, line);) {
    if (util::trim(line).empty())
      continue;
    auto scenario = json::parse(line);
    scenario_runner runner{system, scenario};
    for (size_t index = 0; const auto& expected : scenario.at("steps")) {
      INFO("seed " << scenario.at("seed") << ", step " << index++);
      if (auto actual = runner.run_step(expected); actual != expected)
        FAIL("OTP:  " << expected << "\nhere: " << actual);
    }
    ++scenario_count;
  }
  REQUIRE(scenario_count > 0);
  std::cout << scenario_count << " scenarios match OTP\n";
}
