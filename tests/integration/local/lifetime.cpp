// Readiness, health, tasks, deadlines and ownership.

#include "runtime/error.hpp"
#include "support/workers.hpp"
#include "util/error.hpp"

#include <format>

using namespace swactor;
using namespace swactor::test;
using namespace std::string_literals;

namespace {

void wait_for_stop_request(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock guard{mutex};
  std::condition_variable_any{}.wait(guard, stop, [] { return false; });
}

/// Fails the probes of its first generation, with `false` or with an error.
caf::behavior probed_actor(const child_context& context, const trace& log) {
  bool is_healthy = number(context.generation()) > 1;
  return {
    [=](int) {
      log.add(std::format("probe {}", number(context.generation())));
      return is_healthy;
    },
    [=](const std::string& text) -> caf::result<bool> {
      log.add(std::format("probe {}", number(context.generation())));
      if (is_healthy)
        return true;
      return runtime::to_caf_error(
        util::error{errc::child_failed, "no {}", text});
    },
  };
}

} // namespace

TEST_CASE_METHOD(local_tree, "later siblings and the name wait for readiness") {
  std::optional<child_context> first;
  auto save_context = [&first](const child_context& context) {
    if (!first)
      first = context;
  };
  launch(
    make_unlimited_supervisor()
      .child(make_traced_child("a", {.on_init = save_context}).ready_within(1h))
      .child(make_traced_child("b")));
  await_next_event(event_kind::started, "a");
  CHECK(get_errc(tree->lookup("a")) == errc::unavailable);
  CHECK(get_status("b").generation == generation{});
  CHECK_FALSE(first->ready());
  CHECK(get_errc(first->ready()) == errc::repeated_signal);
  CHECK_FALSE(tree->wait_until_started());
  await_next_event(event_kind::ready, "a");
  CHECK(log.take_lines() == lines{"start a", "start b"});
  send_text("a");
  await_next_event(event_kind::started, "a");
  CHECK(get_errc(first->ready()) == errc::stale_signal);
  CHECK(get_status("a").state == child_state::starting);
}

TEST_CASE_METHOD(local_tree, "an initialiser may signal readiness") {
  actor_hooks hooks{.on_init = [](const child_context& context) {
    std::ignore = context.ready();
  }};
  start_tree(
    make_unlimited_supervisor()
      .child(make_traced_child("a", hooks).ready_within(1h))
      .child(child<test_actor, caf::detached>("b", this_child, log, hooks)
               .ready_within(1h)));
  CHECK(tree->list().size() == 2);
}

TEST_CASE_METHOD(local_tree, "a child that misses its start deadline fails") {
  auto result =
    supervise(system, make_unlimited_supervisor()
                        .child(make_traced_child("a").ready_within(5ms))
                        .child(make_traced_child("b")));
  REQUIRE(get_errc(result) == errc::start_failed);
  CHECK_THAT(describe(result.error()), contains("not ready within 5ms"));
  CHECK(log.take_lines() == lines{"start a", "end a"});
}

TEST_CASE_METHOD(local_tree, "the default probe detects a blocked actor") {
  gate handler_gate;
  start_tree(make_unlimited_supervisor().child(
    make_traced_child("a", {.on_work = make_blocking_hook(handler_gate)})
      .health({.interval = 1ms, .timeout = 200ms, .failures = 2})));
  trigger_work("a");
  REQUIRE(handler_gate.await_waiter());
  // Only the actor can end its handler, so the kill takes effect when the
  // handler returns.
  REQUIRE(await_state("a", child_state::stopping));
  CHECK(get_errc(tree->lookup("a")) == errc::unavailable);
  handler_gate.open();
  CHECK_THAT(await_next_event(event_kind::failed, "a").reason,
             contains("2 health probes") && contains("no answer"));
  CHECK(await_generation("a", 2));
}

TEST_CASE_METHOD(local_tree, "the default probe passes on unmodified actors") {
  health_check strict_check{
    .interval = 1ms, .timeout = test_timeout, .failures = 1};
  auto typed = []() -> typed_counter::behavior_type {
    return {[](int value) { return value; }};
  };
  auto probe_tracer = [](const trace& log) -> caf::behavior {
    return {[log](int) { log.add("tick"); }};
  };
  start_tree(
    make_unlimited_supervisor()
      .child(child("a", make_counter_behavior).health(strict_check))
      .child(child("b", typed).health(strict_check))
      .child(child("c", with_probe(actor_factory(probe_tracer, log), 0))
               .health(strict_check)));
  CHECK(log.take_lines(20).size() >= 20);
  for (const auto& status : require_value(tree->status()).children)
    CHECK(status.restarts == 0);
}

TEST_CASE_METHOD(local_tree, "a child that fails its own probes is restarted") {
  health_check check{.interval = 1ms, .timeout = test_timeout, .failures = 3};
  if (GENERATE(false, true))
    check.probe = "ping";
  launch(make_unlimited_supervisor().child(
    child("a", with_probe(actor_factory(probed_actor, this_child, log), 0))
      .health(check)));
  CHECK_THAT(await_next_event(event_kind::failed, "a").reason,
             contains(check.probe ? "no ping" : "answered false"));
  auto traced = log.take_lines(8);
  CHECK(std::ranges::count(traced, "probe 1") == 3);
  CHECK(await_generation("a", 2));
}

TEST_CASE_METHOD(local_tree,
                 "a task is restarted after an error or an exception") {
  auto failing_task = [](const std::stop_token&,
                         const child_context& context) -> caf::error {
    if (number(context.generation()) == 1)
      return runtime::to_caf_error(util::error{errc::storage, "disk full"});
    if (number(context.generation()) == 2)
      throw std::runtime_error{"boom"};
    return {};
  };
  launch(make_unlimited_supervisor().child(
    task("t", failing_task, this_child).restart(transient)));
  CHECK_FALSE(tree->run());
  CHECK(await_next_event(event_kind::failed, "t").reason == "disk full");
  CHECK_THAT(await_next_event(event_kind::failed, "t").reason,
             contains("boom"));
  CHECK(number(await_next_event(event_kind::stopped, "t").generation) == 3);
}

TEST_CASE_METHOD(local_tree,
                 "a task signals readiness and stops on its stop token") {
  auto task_body = [](const std::stop_token& stop, const child_context& context,
                      const trace& log) {
    log.add("running");
    std::ignore = context.ready();
    wait_for_stop_request(stop);
    log.add("stopped");
  };
  CHECK(
    start_tree(make_unlimited_supervisor()
                 .child(task("t", task_body, this_child, log).ready_within(1h))
                 .child(make_traced_child("a")))
    == lines{"running", "start a"});
  CHECK(get_errc(tree->lookup("t")) == errc::wrong_type);
  CHECK_FALSE(tree->kill("t"));
  CHECK(log.take_lines(2) == lines{"stopped", "running"});
  CHECK(tree->shutdown().outcome == shutdown_outcome::clean);
  CHECK(log.take_lines() == lines{"end a", "stopped"});
}

TEST_CASE_METHOD(local_tree,
                 "the shared context is released after the last child") {
  auto trace_shared_value = [log = log](const child_context& context) {
    log.add(std::format("{} sees {}{}", context.name(), *context.shared<int>(),
                        context.shared<char>() ? "?" : ""));
  };
  auto task_body = [trace_shared_value](const std::stop_token& stop,
                                        const child_context& context) {
    wait_for_stop_request(stop);
    trace_shared_value(context);
  };
  auto release = [log = log](const int* value) {
    log.add("released");
    delete value;
  };
  supervise_options options{.shared =
                              std::shared_ptr<int>{new int{7}, release}};
  start_tree(make_unlimited_supervisor()
               .child(task("t", task_body, this_child))
               .child(make_traced_child("a", {.on_exit = trace_shared_value})),
             std::move(options));
  auto retained_handle = require_value(tree->lookup("a"));
  tree->shutdown();
  CHECK(log.take_lines() == lines{"a sees 7", "end a", "t sees 7", "released"});
}

TEST_CASE_METHOD(local_tree,
                 "run returns the first failure once nothing is left") {
  auto fail = [](const std::stop_token&, const trace& log,
                 const std::string& text) {
    log.add(text);
    throw std::runtime_error{text};
  };
  launch(make_unlimited_supervisor()
           .backoff({.base = 1ms})
           .child(task("t", fail, log, "first"s).max_restarts(3))
           .child(make_traced_child("a").restart(transient)));
  std::jthread stopper{[this] {
    if (wait_until([this] {
          return tree->status()->find("t")->state == child_state::failed
                 && tree->lookup("a");
        }))
      send_anonymously(*tree->lookup("a"), "normal"s);
  }};
  CHECK_THAT(describe(tree->run()), contains("'t'") && contains("first"));
  auto traced = log.take_lines();
  CHECK(std::ranges::count(traced, "first") == 4);
  CHECK(traced.back() == "end a");
}

TEST_CASE_METHOD(local_tree, "run returns at once for an empty tree") {
  launch(make_unlimited_supervisor());
  CHECK_FALSE(tree->run());
}

TEST_CASE_METHOD(local_tree, "only the owner's destruction stops the tree") {
  auto spec = make_unlimited_supervisor().child(make_traced_child("a"));
  CHECK(log.take_lines().empty());
  start_tree(spec);
  auto tree_control = tree->control();
  tree->control();
  {
    auto moved = std::move(*tree);
    tree.reset();
    CHECK(tree_control.list().size() == 1);
    CHECK(tree_control.wait(0s).outcome == shutdown_outcome::deadline_passed);
  }
  CHECK(log.take_lines() == lines{"end a"});
  CHECK(tree_control.shutdown().outcome == shutdown_outcome::clean);
  CHECK(get_errc(tree_control.add(make_traced_child("b")))
        == errc::not_running);
}

TEST_CASE_METHOD(local_tree,
                 "a kill at the deadline overtakes a child's backlog") {
  gate first;
  start_tree(make_unlimited_supervisor().child(
    make_traced_child("a", {.on_work = make_blocking_hook(first)})
      .shutdown(1ms)
      .stuck_after(1ms)));
  trigger_work("a");
  REQUIRE(first.await_waiter());
  caf::scoped_actor self{system};
  auto backlog = request_as(self, require_value(tree->lookup("a")), 1);
  auto result = tree->shutdown();
  CHECK(result.outcome == shutdown_outcome::deadline_passed);
  CHECK(result.remaining == lines{"a"});
  CHECK(get_errc(result.failure) == errc::stuck);
  first.open();
  CHECK_FALSE(await_response<int>(backlog));
  CHECK(tree->wait().outcome == shutdown_outcome::failed);
  CHECK(log.take_lines() == lines{"end a"});
}

TEST_CASE_METHOD(local_tree,
                 "a kill overtakes a backlog that the child is processing") {
  gate first_gate;
  gate second_gate;
  auto handled_count = std::make_shared<std::atomic<int>>();
  auto work = [=](const child_context&) {
    if (auto count = ++*handled_count; count <= 2)
      (count == 1 ? first_gate : second_gate).wait();
  };
  start_tree(make_unlimited_supervisor().child(
    make_traced_child("a", {.on_work = work}).stuck_after(1ms)));
  trigger_work("a");
  REQUIRE(first_gate.await_waiter());
  for (int i = 0; i < 1000; ++i)
    trigger_work("a");
  first_gate.open();
  REQUIRE(second_gate.await_waiter());
  CHECK_FALSE(tree->kill("a"));
  await_next_event(event_kind::stuck, "a");
  second_gate.open();
  CHECK(log.take_lines(1) == lines{"end a"});
  CHECK(*handled_count < 100);
}

TEST_CASE_METHOD(local_tree,
                 "a stuck child escalates and gets no replacement") {
  gate handler_gate;
  start_tree(make_unlimited_supervisor()
               .child(make_traced_child("a"))
               .child(make_traced_child(
                        "b", {.on_work = make_blocking_hook(handler_gate)})
                        .stuck_after(1ms)));
  trigger_work("b");
  REQUIRE(handler_gate.await_waiter());
  CHECK_FALSE(tree->kill("b"));
  await_next_event(event_kind::stuck, "b");
  CHECK(log.take_lines(1) == lines{"end a"});
  CHECK(tree->shutdown().remaining == lines{"b"});
  handler_gate.open();
  CHECK(get_errc(tree->wait().failure) == errc::stuck);
  CHECK(log.take_lines() == lines{"end b"});
}

TEST_CASE_METHOD(local_tree, "wait continues after a shutdown's timeout") {
  gate exit_gate;
  start_tree(
    make_unlimited_supervisor()
      .child(make_traced_child("a"))
      .child(make_traced_child("b", {.on_exit = make_blocking_hook(exit_gate)})
               .shutdown(forever)));
  auto first_result = tree->shutdown(1ms);
  CHECK(first_result.outcome == shutdown_outcome::deadline_passed);
  CHECK(first_result.remaining == lines{"a", "b"});
  exit_gate.open();
  CHECK(tree->wait().outcome == shutdown_outcome::clean);
}

TEST_CASE("the actor system is destroyed after a stuck task returns") {
  trace log;
  gate handler_gate;
  {
    local_system local;
    auto blocking_task = [=](const std::stop_token&) {
      handler_gate.wait();
      log.add("ended");
    };
    require_value(
      supervise(local.system,
                make_unlimited_supervisor().child(
                  task("t", blocking_task).shutdown(1ms).stuck_after(1ms))));
    log.add("owner gone");
    handler_gate.open();
  }
  CHECK(log.take_lines() == lines{"owner gone", "ended"});
}

TEST_CASE_METHOD(
  local_tree, "a child that ignores exit messages is killed at its deadline") {
  start_tree(make_unlimited_supervisor()
               .child(child("a", make_exit_ignoring_behavior).shutdown(20ms))
               .child(child("b", make_exit_ignoring_behavior).shutdown(0s)));
  auto start_time = boot_clock::now();
  auto result = tree->shutdown();
  CHECK(boot_clock::now() - start_time >= 20ms);
  CHECK(result.outcome == shutdown_outcome::failed);
  CHECK_THAT(describe(result.failure),
             contains("'a': killed") && contains("deadline"));
}

TEST_CASE_METHOD(
  local_tree, "children that ignore exit messages delay no sibling in a pool") {
  start_tree(make_unlimited_supervisor().pool(
    child("model", make_exit_ignoring_behavior).shutdown(forever)));
  for (int i = 0; i < 1000; ++i)
    require_value(tree->add());
  require_value(tree->add(make_traced_child("last")));
  tree->shutdown(0s);
  CHECK(log.await_line("end last"));
  caf::anon_send_exit(tree->handle(), caf::exit_reason::kill);
  CHECK(tree->wait().outcome == shutdown_outcome::failed);
}

TEST_CASE_METHOD(local_system,
                 "a tree takes children as soon as it is launched") {
  auto idle = []() -> caf::behavior { return {[](int) {}}; };
  for (int iteration = 0; iteration < 20; ++iteration) {
    auto tree =
      require_value(supervisor::launch(system, supervisor_spec{"app"}));
    REQUIRE(require_value(tree.add(child("early", idle))) == "early");
  }
}
