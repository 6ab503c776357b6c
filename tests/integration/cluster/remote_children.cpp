// The features of a local supervisor, for children on another node.

#include "support/nodes.hpp"

#include <caf/actor_registry.hpp>

#include <format>
#include <future>

using namespace swactor;
using namespace swactor::test;

namespace {

struct two_nodes : in_process_cluster {
  two_nodes() {
    add_type("worker");
  }

  /// Starts the leader, and then the node for its children.
  void start_cluster() {
    start({"a"});
    events = get_node("a").events();
    start({"b"});
  }

  void send_text(std::string_view name, std::string text = "crash") {
    send_anonymously(await_actor("b", name), std::move(text));
  }

  event await_next_event(event_kind kind, std::string_view name) {
    return await_event(events, kind, name);
  }

  event_stream events;
};

struct give_up_strategy : restart_strategy {
  decision on_exit(const child_exit& exit, const siblings&) override {
    return decision::give_up(
      std::format("not restarted after {}", exit.reason));
  }
};

} // namespace

TEST_CASE_METHOD(two_nodes,
                 "events of a remote child reach observers on a third node") {
  start({"a", "b", "c"});
  events = get_node("c").events();
  trace observed;
  auto observer =
    spawn_in(get_system("c"), [observed]() -> typed_observer::behavior_type {
      return {[observed](const event& observed_event) {
        observed.add(std::format("{} {}", name_of(observed_event.kind),
                                 observed_event.node));
      }};
    });
  require_value(
    request_blocking(get_node("c").handle(), observe_atom_v,
                     caf::actor_cast<caf::strong_actor_ptr>(observer)));
  require_value(
    get_node("c").add("root", make_remote_child("db").require("home == b")));
  send_text("db");
  auto failure = await_next_event(event_kind::failed, "db");
  CHECK(failure.node == "b");
  CHECK(failure.reason == "crash");
  CHECK(number(await_next_event(event_kind::started, "db").generation) == 2);
  CHECK(observed.await_line("failed b"));
}

TEST_CASE_METHOD(
  two_nodes, "later siblings and the name wait until a remote child is ready") {
  std::promise<child_context> context;
  add_type("waiting", {.on_init = [&](const child_context& own_context) {
             context.set_value(own_context);
           }});
  root.strategy(rest_for_one)
    .child(make_remote_child("db", "waiting").ready_within(test_timeout))
    .child(make_remote_child("api"));
  start_cluster();
  await_next_event(event_kind::started, "db");
  CHECK(get_errc(get_node("a").lookup_consistent("db")) == errc::unavailable);
  CHECK(log.take_lines() == lines{"start db"});
  REQUIRE_FALSE(context.get_future().get().ready());
  await_actor("a", "db");
  CHECK(log.take_lines(1) == lines{"start api"});
  CHECK_THAT(
    describe(get_node("a")
               .add("root", make_remote_child("never").ready_within(20ms))
               .error()),
    contains("ready"));
}

TEST_CASE_METHOD(
  two_nodes,
  "a hung remote child loses its name at once and is then replaced") {
  gate hang_gate;
  add_type("hanging", {.on_work = make_blocking_hook(hang_gate)});
  root.child(make_remote_child("db", "hanging")
               .stuck_after(test_timeout)
               .health({.interval = 20ms, .timeout = 200ms, .failures = 2}));
  start_cluster();
  auto db = require_value(get_node("a").ref("db"));
  send_anonymously(await_actor("b", "db"), caf::tick_atom_v);
  REQUIRE(hang_gate.await_waiter());
  await_state("db", child_state::stopping);
  CHECK(get_errc(get_node("a").lookup_consistent("db")) == errc::unavailable);
  caf::scoped_actor self{get_system("a")};
  auto buffered_request = request_as(self, db, 7);
  hang_gate.open();
  CHECK(require_value(await_response<int>(buffered_request)) == 7);
  CHECK_THAT(await_next_event(event_kind::failed, "db").reason,
             contains("health probes"));
}

TEST_CASE_METHOD(two_nodes,
                 "remote tasks restart and a pool grows on another node") {
  types.add("task",
            task_factory(
              [child_log = log](const std::stop_token& stop,
                                const child_context& own_context) {
                if (number(own_context.generation()) == 1)
                  throw std::runtime_error{"first try"};
                child_log.add(std::format("task on {}", own_context.node()));
                static_cast<void>(
                  wait_until([&] { return stop.stop_requested(); }));
                child_log.add("task stopped");
              },
              this_child));
  root.child(make_remote_child("job", "task"))
    .child(make_unlimited_supervisor("pool").pool(make_remote_child("model")));
  start_cluster();
  CHECK_THAT(await_next_event(event_kind::failed, "job").reason,
             contains("first try"));
  CHECK(log.take_lines(1) == lines{"task on b"});
  await_state("job", child_state::running, 2);
  CHECK(get_errc(get_node("a").lookup_consistent("job")) == errc::wrong_type);
  REQUIRE_FALSE(get_node("a").stop("job"));
  CHECK(log.take_lines() == lines{"task stopped"});

  CHECK(require_value(get_node("b").add("pool")) == "pool-1");
  CHECK(require_value(get_node("a").add("pool")) == "pool-2");
  CHECK(require_value(get_node("a").whereis("pool-2")).node == "b");
  REQUIRE_FALSE(get_node("a").stop("pool"));
  CHECK_THAT(log.take_lines(),
             Catch::UnorderedEquals(lines{"start pool-1", "start pool-2",
                                          "end pool-1", "end pool-2"}));
  CHECK(
    get_errc(get_node("a").add("root", child("closure", make_counter_behavior)))
    != errc::none);
}

TEST_CASE_METHOD(two_nodes,
                 "refs wait for a remote child whose supervisor restarts") {
  gate exit_gate;
  add_type("slow", {.on_exit = make_blocking_hook(exit_gate)});
  root.child(make_unlimited_supervisor("inner")
               .intensity(0, 1h)
               .child(make_remote_child("first", "slow"))
               .child(make_remote_child("db")));
  start_cluster();
  await_actor("a", "first");
  auto db = require_value(get_node("a").ref("db"));
  send_text("db");
  REQUIRE(exit_gate.await_waiter());
  CHECK(get_errc(get_node("a").lookup_consistent("db")) == errc::unavailable);
  caf::scoped_actor self{get_system("a")};
  auto buffered_request = request_as(self, db, 7);
  exit_gate.open();
  CHECK(require_value(await_response<int>(buffered_request)) == 7);
  CHECK(await_next_event(event_kind::failed, "inner").reason
        == "'db': crash -> 'inner' exceeded 0 restarts in 1h");
}

TEST_CASE_METHOD(two_nodes, "a significant remote child ends its supervisor "
                            "and a custom strategy decides") {
  types.add_strategy<give_up_strategy>("gives_up");
  root
    .child(child_spec{
      make_unlimited_supervisor("batch")
        .strategy(one_for_all)
        .auto_shutdown(auto_shutdown::any_significant)
        .child(make_remote_child("helper"))
        .child(make_remote_child("main").restart(transient).significant())}
             .restart(transient))
    .child(make_unlimited_supervisor("strict")
             .strategy("gives_up")
             .child(make_remote_child("db")));
  start_cluster();
  send_text("main", "normal");
  await_state("batch", child_state::finished);
  CHECK(log.await_line("end helper"));
  send_text("db");
  CHECK_THAT(await_state("db", child_state::failed).reason,
             contains("not restarted after crash"));
}

TEST_CASE_METHOD(
  two_nodes,
  "a remote child is killed at its deadline and is stuck if it outlasts that") {
  gate hang_gate;
  types.add("ignores_exits", make_exit_ignoring_behavior);
  add_type("hanging", {.on_exit = make_blocking_hook(hang_gate)});
  root.child(make_remote_child("ignores_exits", "ignores_exits").shutdown(20ms))
    .child(make_unlimited_supervisor("inner").child(
      make_remote_child("db", "hanging").shutdown(20ms).stuck_after(20ms)));
  start_cluster();
  auto exit_ignorer = await_actor("b", "ignores_exits");
  REQUIRE_FALSE(get_node("a").stop("ignores_exits"));
  CHECK_THAT(await_exit_reason(exit_ignorer), contains("kill"));
  await_actor("a", "db");
  CHECK(get_errc(get_node("a").stop("db")) == errc::stuck);
  CHECK(await_next_event(event_kind::stuck, "db").node == "b");
  CHECK(log.take_lines() == lines{"start db"});
  hang_gate.open();
  CHECK(log.await_line("end db"));
}

TEST_CASE_METHOD(two_nodes,
                 "a child that outlasts its lease is reported to the handler") {
  gate hang_gate;
  lease = 750ms;
  add_type("hanging", {.on_exit = make_blocking_hook(hang_gate)});
  root.child(make_remote_child("db", "hanging"));
  start_cluster();
  await_actor("b", "db");
  nodes.erase("a");
  CHECK(log.await_line("overrun"));
  hang_gate.open();
  CHECK(log.await_line("end db"));
}

TEST_CASE_METHOD(
  two_nodes, "a constructor that throws leaves its node able to start others") {
  add_type("throws_in_constructor", {.on_construct = make_throwing_hook(1)});
  add_type("throws_in_init", {.on_init = make_throwing_hook(1)});
  start_cluster();
  CHECK_THAT(
    describe(get_node("a")
               .add("root", make_remote_child("x", "throws_in_constructor"))
               .error()),
    contains("refused"));
  CHECK(get_errc(
          get_node("a").add("root", make_remote_child("x", "throws_in_init")))
        == errc::start_failed);
  require_value(get_node("a").add("root", make_remote_child("x")));
  CHECK(require_value(request_blocking<int>(await_actor("a", "x"), 1)) == 1);
}

TEST_CASE_METHOD(
  two_nodes,
  "a child gets the current instance of an earlier one, on any node") {
  constexpr int chain_length = 40;
  auto chain_link = [child_log =
                       log](const child_context& own_context,
                            const caf::actor& predecessor) -> caf::behavior {
    child_log.add(
      std::format("{} after {}", own_context.name(), predecessor.id()));
    return {[](int) {}};
  };
  root.strategy(rest_for_one).child(make_remote_child("0"));
  for (int i = 1; i < chain_length; ++i) {
    types.add(std::format("link{}", i), chain_link, this_child,
              instance_of(std::to_string(i - 1)));
    root.child(child_of_type(std::to_string(i), std::format("link{}", i))
                 .require(i % 3 == 0 ? "home == a" : "home == b"));
  }
  start_cluster();
  for (uint32_t round = 1; round <= 2; ++round) {
    CHECK(number(await_state(std::to_string(chain_length - 1),
                             child_state::running, round)
                   .generation)
          == round);
    auto observed = log.take_lines();
    for (int i = 1; i < chain_length; ++i)
      CHECK_THAT(
        observed,
        Catch::VectorContains(std::format(
          "{} after {}", i,
          require_value(get_node("a").lookup_consistent(std::to_string(i - 1)))
            .id())));
    if (round == 1)
      send_text("0");
  }
}

TEST_CASE_METHOD(two_nodes, "a request through a ref may be delegated to "
                            "another node, and leaks no actor") {
  types.add("echo", []() -> caf::behavior {
    return {[](int value) { return value; }};
  });
  types.add(
    "front",
    [](caf::event_based_actor* self, const caf::actor& back) -> caf::behavior {
      return {[self, back](int value) {
        auto promise = self->make_response_promise();
        promise.delegate(back, value + 1);
        return caf::delegated<int>{};
      }};
    },
    instance_of("back"));
  root.child(make_remote_child("back", "echo"));
  start_cluster();
  await_state("back", child_state::running);
  require_value(get_node("a").add(
    "root", child_of_type("front", "front").require("home == a")));
  auto front = require_value(get_node("a").ref("front"));
  auto first = get_system("a").next_actor_id();
  CHECK(require_value(request_blocking<int>(front, 1)) == 2);
  for (auto id = get_system("a").next_actor_id(); id > first; --id)
    CHECK(wait_until(
      [&] { return get_system("a").registry().get(id) == nullptr; }));
}
