// A `child_runner` as a node uses it: with held starts, in a detached actor.

#include "runtime/child_runner.hpp"
#include "support/workers.hpp"

#include <format>

using namespace swactor;
using namespace swactor::test;

namespace {

/// Traces the reports of its runner.
class runner_actor : public runtime::state_machine_actor,
                     runtime::child_runner::listener {
public:
  runner_actor(caf::actor_config& config, trace log)
    : state_machine_actor(config), log_(std::move(log)) {
    auto env =
      std::make_shared<runtime::environment>(system(), factories{}, std::any{});
    env->names.set(
      "db", {.state = child_state::running,
             .traits = env->names.intern({.interface = actor_interface{}}),
             .handle = ctrl()});
    runner_.emplace(*this, static_cast<listener&>(*this), env_ = env);
  }

  /// Calls `function` with the runner, inside `owner`.
  static void post_to_runner(const caf::actor& owner, auto function) {
    post<runner_actor>(
      caf::actor_cast<runtime::handle>(owner),
      [function](runner_actor& self) { function(*self.runner_); });
  }

private:
  caf::message_handler get_handlers() override {
    return {};
  }

  time_point advance(time_point now) override {
    runner_->poll(now);
    return runner_->get_next_deadline();
  }

  void on_exit_request(const caf::error&) override {
    runner_.reset();
    env_->close({});
    finish();
  }

  bool defer_until_names_synced(uint32_t, fencing_token token) override {
    log_.add(std::format("held {}", number(token)));
    return true;
  }

  void on_started(uint32_t, fencing_token) override {}
  void on_ready(uint32_t, fencing_token) override {}
  void on_stuck(uint32_t, fencing_token) override {}

  void on_exited(uint32_t, fencing_token token, exit_kind,
                 std::string_view reason) override {
    log_.add(std::format("exited  {}: {}", number(token), reason));
  }

  trace log_;
  std::optional<runtime::child_runner> runner_;
  std::shared_ptr<runtime::environment> env_;
};

} // namespace

TEST_CASE("a held start runs only if it is released before it is stopped") {
  test_config config{init_local};
  caf::actor_system system{config};
  trace log;
  auto body = [log](const std::stop_token&, const child_context& context,
                    const caf::actor&) {
    log.add(std::format("ran {}", number(context.token())));
  };
  auto spec = task("user", body, this_child, instance_of("db"));
  auto owner = system.spawn<runner_actor>(log);
  auto start = [&](uint64_t token) {
    runner_actor::post_to_runner(owner, [=](auto& runner) {
      runner.start(0, spec, fencing_token{token}, {}, boot_clock::now());
    });
  };
  auto release = [&](uint64_t token) {
    runner_actor::post_to_runner(owner, [=](auto& runner) {
      runner.launch_deferred_instance(0, fencing_token{token});
    });
  };
  start(1);
  runner_actor::post_to_runner(owner, [](auto& runner) {
    runner.stop(0, supervision::stop_mode::graceful, boot_clock::now());
  });
  CHECK(log.take_lines(2) == lines{"held 1", "exited  1: shutdown"});
  start(2);
  release(1);
  runner_actor::post_to_runner(owner, [log](auto&) { log.add("still held"); });
  CHECK(log.take_lines(2) == lines{"held 2", "still held"});
  release(2);
  CHECK(log.take_lines(2) == lines{"ran 2", "exited  2: normal"});
  caf::anon_send_exit(owner, caf::exit_reason::user_shutdown);
}

TEST_CASE_METHOD(local_tree, "a burst that waits for CAF's workers delays no "
                             "exit of a task or a detached actor") {
  trace exits;
  auto owner = system.spawn<runner_actor, caf::detached>(exits);
  auto start = [&](uint32_t first, uint32_t count, const child_spec& spec) {
    runner_actor::post_to_runner(owner, [=](auto& runner) {
      for (auto slot = first; slot < first + count; ++slot)
        runner.start(slot, spec, fencing_token{slot}, {}, boot_clock::now());
    });
  };
  auto wait_for_gate = [](const gate& end) { end.wait(); };
  gate actor_end;
  start(1, 1, child<caf::detached>("actor", wait_for_gate, actor_end));
  REQUIRE(actor_end.await_waiter());
  std::array<gate, test_config::worker_count> worker_gates;
  for (const auto& worker_gate : worker_gates) {
    system.spawn(wait_for_gate, worker_gate);
    REQUIRE(worker_gate.await_waiter());
  }
  constexpr uint32_t burst_size = 3 * runtime::batch_throttle::batch_size;
  start(3, burst_size, child("brief", [] {}));
  gate task_end;
  start(2, 1, task("task", [=](const std::stop_token&) { task_end.wait(); }));
  REQUIRE(task_end.await_waiter());
  task_end.open();
  CHECK(exits.take_lines(1) == lines{"exited  2: normal"});
  actor_end.open();
  CHECK(exits.take_lines(1) == lines{"exited  1: normal"});
  for (const auto& worker_gate : worker_gates)
    worker_gate.open();
  CHECK(exits.take_lines(burst_size).size() == burst_size);
  caf::anon_send_exit(owner, caf::exit_reason::user_shutdown);
}
