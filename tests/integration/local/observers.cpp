// Events, and handles that follow a name.

#include "runtime/error.hpp"
#include "runtime/event_hub.hpp"
#include "support/workers.hpp"
#include "util/error.hpp"

#include <format>

using namespace swactor;
using namespace swactor::test;
using namespace std::string_literals;

namespace {

void trace_event(const trace& log, const event& observed) {
  log.add(std::format("{} {} {}", name_of(observed.kind), observed.child,
                      number(observed.generation)));
}

/// Takes any request and never answers it. A string makes it throw.
caf::behavior unresponsive_actor(
  caf::stateful_actor<std::vector<caf::response_promise>>* self) {
  return {
    [self](int) { get_state(self).push_back(self->make_response_promise()); },
    [](const std::string&) { throw std::runtime_error{"boom"}; },
  };
}

typed_counter::behavior_type doubler() {
  return {[](int value) { return 2 * value; }};
}

/// A tree whose child "a" is held between its first two instances.
struct gated_restart_tree : local_tree {
  gated_restart_tree() {
    start_tree(make_unlimited_supervisor().child(make_traced_child(
      "a", {.on_init = [restart = restart](const auto& context) {
        if (number(context.generation()) == 2)
          restart.wait();
      }})));
    send_text("a");
    REQUIRE(restart.await_waiter());
  }

  ~gated_restart_tree() {
    restart.open();
  }

  gate restart;
  caf::scoped_actor self{system};
};

} // namespace

TEST_CASE_METHOD(local_tree,
                 "a stream delivers a child's events and then closes") {
  trace logged_lines;
  start_tree(
    make_unlimited_supervisor().child(make_traced_child("a").max_restarts(1)),
    {.log = [=](log_level, std::string_view text) { logged_lines.add(text); }});
  send_text("a");
  REQUIRE(await_generation("a", 2));
  send_text("a");
  REQUIRE(await_state("a", child_state::failed));
  tree->shutdown();
  trace observed;
  while (auto next_event = events.next(0s))
    trace_event(observed, *next_event);
  CHECK(observed.take_lines()
        == lines{"started a 1", "started root 1", "failed a 1",
                 "restarting a 1", "started a 2", "failed a 2", "gave_up a 2",
                 "stopped root 1"});
  CHECK(logged_lines.take_lines().at(2) == "'a' failed (generation 1): crash");
  CHECK(get_errc(events.next(forever)) == errc::closed);
  CHECK(get_errc(tree->events().next(forever)) == errc::closed);
}

TEST_CASE_METHOD(
  local_tree,
  "an expired timeout and a negative timeout give different errors") {
  start_tree(make_unlimited_supervisor());
  auto idle_stream = tree->events();
  CHECK(get_errc(idle_stream.next(0s)) == errc::timeout);
  CHECK(get_errc(idle_stream.next(1ms)) == errc::timeout);
  CHECK(get_errc(idle_stream.next(-1ms)) == errc::invalid_argument);
}

TEST_CASE_METHOD(local_tree, "actors of any kind subscribe to events") {
  start_tree(
    make_unlimited_supervisor().child(child("a", make_counter_behavior)));
  auto plain = [log = log]() -> caf::behavior {
    return {[log](const event& observed) { trace_event(log, observed); }};
  };
  auto typed = [log = log]() -> typed_observer::behavior_type {
    return {[log](const event& observed) { trace_event(log, observed); }};
  };
  SECTION("by a call") {
    tree->subscribe(spawn_in(system, typed));
  }
  SECTION("by a message") {
    require_value(request_blocking(tree->handle(), observe_atom_v,
                                   spawn_in(system, plain)));
  }
  SECTION("by a message for a typed actor") {
    require_value(request_blocking(
      tree->handle(), observe_atom_v,
      caf::actor_cast<caf::strong_actor_ptr>(spawn_in(system, typed))));
  }
  auto exited_actor = spawn_in(system, [] {});
  await_exit_reason(exited_actor);
  tree->subscribe(exited_actor);
  send_text("a");
  CHECK(log.take_lines(3)
        == lines{"failed a 1", "restarting a 1", "started a 2"});
}

TEST_CASE_METHOD(local_tree,
                 "a slow observer gets a lagged event and delays no child") {
  start_tree(
    make_unlimited_supervisor().child(child("a", make_counter_behavior)));
  gate observer_gate;
  auto stream = tree->events();
  tree->subscribe(spawn_in<caf::detached>(
    system, [observer_gate, log = log]() -> caf::behavior {
      return {[=](const event& observed) {
        observer_gate.wait();
        log.add(std::format("{} {}", name_of(observed.kind), observed.lost));
      }};
    }));
  for (int iteration = 0; iteration < 150; ++iteration) {
    REQUIRE_FALSE(tree->stop("a"));
    REQUIRE_FALSE(tree->start("a"));
  }
  auto first = require_value(stream.next(0s));
  CHECK(first.kind == event_kind::lagged);
  CHECK(first.lost == 300 - event_stream::capacity);
  size_t retained_count = 0;
  while (stream.next(0s))
    ++retained_count;
  CHECK(retained_count == event_stream::capacity);
  observer_gate.open();
  CHECK(log.take_lines(2 + retained_count).at(1)
        == std::format("lagged {}", first.lost - 1));
}

TEST_CASE_METHOD(local_tree,
                 "a long reason is truncated at a character boundary") {
  std::string euros;
  for (int i = 0; i < 1000; ++i)
    euros += "€";
  auto fail = [euros](const std::stop_token&) {
    return runtime::to_caf_error(util::error{errc::child_failed, euros});
  };
  launch(make_unlimited_supervisor().child(task("t", fail).restart(temporary)));
  CHECK(await_next_event(event_kind::failed, "t").reason
        == euros.substr(0, 1023));
}

TEST_CASE_METHOD(
  gated_restart_tree,
  "a ref holds messages during a restart and keeps their order") {
  auto ref = require_value(tree->ref("a"));
  send_anonymously(ref, 40);
  auto request = request_as(self, ref, 2);
  restart.open();
  CHECK(require_value(await_response<int>(request)) == 42);
}

TEST_CASE_METHOD(gated_restart_tree,
                 "a ref's queue is bounded in size and in time") {
  auto small_ref = require_value(tree->ref("a", {.capacity = 1}));
  send_anonymously(small_ref, 1);
  CHECK(get_errc(request_blocking<int>(small_ref, 1)) == errc::queue_full);
  for (duration wait : {0ms, 1ms}) {
    auto response =
      request_blocking<int>(require_value(tree->ref("a", {.wait = wait})), 1);
    REQUIRE(get_errc(response) == errc::unavailable);
    CHECK_THAT(describe(response.error()), contains("starting: crash"));
  }
  CHECK(get_errc(tree->ref("a", {.wait = -1s})) == errc::invalid_argument);
}

TEST_CASE_METHOD(gated_restart_tree,
                 "a held request fails when the tree ends") {
  auto ref = require_value(tree->ref("a"));
  auto request = request_as(self, ref, 1);
  tree->shutdown(0s);
  REQUIRE(await_state("a", child_state::stopping));
  restart.open();
  CHECK(get_errc(await_response<int>(request)) == errc::unavailable);
  CHECK(await_exit_reason(ref) == "user_shutdown");
  CHECK(get_errc(request_blocking<int>(ref, 1)) == errc::unavailable);
}

TEST_CASE_METHOD(local_tree, "a ref waits for a first start") {
  auto spec =
    make_unlimited_supervisor()
      .child(make_traced_child("a"))
      .child(make_unlimited_supervisor("inner").child(make_traced_child("b")));
  for (int iteration = 0; iteration < 50; ++iteration) {
    launch(spec);
    REQUIRE(
      require_value(request_blocking<int>(require_value(tree->ref("b")), 1))
      == 1);
  }
}

TEST_CASE_METHOD(local_tree, "a ref waits while a nested supervisor restarts") {
  gate exit_gate;
  start_tree(make_unlimited_supervisor().child(
    make_unlimited_supervisor("inner")
      .intensity(0, 1h)
      .child(make_traced_child("a", {.on_exit = make_blocking_hook(exit_gate)}))
      .child(make_traced_child("b"))
      .child(make_traced_child("c"))));
  if (GENERATE(false, true))
    require_value(tree->add("inner", make_traced_child("added")));
  auto ref = require_value(tree->ref("b"));
  send_text("c");
  REQUIRE(exit_gate.await_waiter());
  caf::scoped_actor self{system};
  auto request = request_as(self, ref, 5);
  exit_gate.open();
  CHECK(require_value(await_response<int>(request)) == 5);
  CHECK_FALSE(tree->stop("inner"));
  CHECK_THAT(describe(request_blocking<int>(ref, 1).error()),
             contains("'b' is stopped"));
}

TEST_CASE_METHOD(local_tree,
                 "a ref to an inactive child fails with the reason") {
  start_tree(
    make_unlimited_supervisor().child(make_traced_child("a").max_restarts(0)));
  auto ref = require_value(tree->ref("a"));
  send_text("a");
  REQUIRE(await_state("a", child_state::failed));
  CHECK_THAT(describe(request_blocking<int>(ref, 1).error()),
             contains("gave up") && contains("crash"));
  CHECK_FALSE(tree->start("a"));
  CHECK(require_value(request_blocking<int>(ref, 1)) == 1);
}

TEST_CASE_METHOD(
  local_tree,
  "a request that reached a failed instance fails and is not resent") {
  start_tree(make_unlimited_supervisor().child(child("a", unresponsive_actor)));
  auto ref = require_value(tree->ref("a"));
  caf::scoped_actor self{system};
  auto pending_request = request_as(self, ref, 1);
  auto crash_response = request_blocking(ref, "crash"s);
  REQUIRE_FALSE(crash_response);
  CHECK(crash_response.error() != caf::sec::request_timeout);
  auto dropped = await_response<int>(pending_request);
  REQUIRE_FALSE(dropped);
  CHECK(dropped.error() != caf::sec::request_timeout);
  REQUIRE(await_generation("a", 2));
  CHECK_FALSE(tree->stop("a"));
  CHECK(get_status("a").restarts == 1);
}

TEST_CASE_METHOD(local_tree,
                 "the request after one that threw waits for the successor") {
  start_tree(
    make_unlimited_supervisor().child(child("a", make_counter_behavior)));
  auto ref = require_value(tree->ref("a"));
  for (int iteration = 0; iteration < 300; ++iteration) {
    REQUIRE_FALSE(request_blocking(ref, "throw"s));
    REQUIRE(require_value(request_blocking<int>(ref, 1)) == 1);
  }
}

TEST_CASE_METHOD(local_tree, "a wrong handle type is an error at lookup") {
  start_tree(make_unlimited_supervisor()
               .child(child("typed", doubler))
               .child(child("plain", make_counter_behavior)));
  CHECK(require_value(request_blocking<int>(
          require_value(tree->ref<typed_counter>("typed")), 4))
        == 8);
  CHECK(get_errc(tree->ref<typed_echo>("typed")) == errc::wrong_type);
  CHECK(get_errc(tree->lookup<typed_echo>("typed")) == errc::wrong_type);
  CHECK(get_errc(tree->ref<typed_counter>("plain")) == errc::wrong_type);
  CHECK(get_errc(tree->ref("root")) == errc::wrong_type);
  CHECK(get_errc(tree->ref("missing")) == errc::unknown_name);
}

TEST_CASE_METHOD(local_tree,
                 "ref_to gives a child a sibling that may restart") {
  auto frontend = [](caf::event_based_actor* self,
                     const typed_counter& backend) -> caf::behavior {
    return {[self, backend](int value) {
      auto promise = self->make_response_promise();
      request_as(self, backend, value).then([promise](int result) mutable {
        promise.deliver(result + 1);
      });
    }};
  };
  start_tree(make_unlimited_supervisor()
               .child(child("front", frontend, ref_to<typed_counter>("back")))
               .child(child("back", doubler)));
  auto ref = require_value(tree->ref("front"));
  CHECK(require_value(request_blocking<int>(ref, 1)) == 3);
  CHECK_FALSE(tree->kill("back"));
  CHECK(require_value(request_blocking<int>(ref, 2)) == 5);
  CHECK(await_generation("back", 2));
  CHECK_THAT(
    describe(
      tree->add(child("lost", frontend, ref_to<typed_counter>("missing")))
        .error()),
    contains("is not registered"));
}

TEST_CASE_METHOD(local_tree,
                 "a restartable actor ends after its last restart") {
  auto actor = require_value(spawn_restartable(
    system, actor_factory<test_actor>(this_child, log, actor_hooks{}), 1));
  CHECK(require_value(request_blocking<int>(actor, 2)) == 2);
  send_anonymously(actor, "crash"s);
  CHECK(log.take_lines(3) == lines{"start actor", "end actor", "start actor"});
  CHECK(require_value(request_blocking<int>(actor, 3)) == 3);
  send_anonymously(actor, "throw"s);
  CHECK_THAT(await_exit_reason(actor),
             contains("max_restarts") && contains("boom"));
}

TEST_CASE_METHOD(local_tree, "a restartable actor ends as any actor does") {
  auto actor = require_value(spawn_restartable(
    system, actor_factory<test_actor>(this_child, log, actor_hooks{}), 5));
  require_value(request_blocking<int>(actor, 1));
  SECTION("by quitting") {
    send_anonymously(actor, "normal"s);
    CHECK(await_exit_reason(actor) == "normal");
  }
  SECTION("by losing its last handle") {
    actor = nullptr;
  }
  CHECK(log.take_lines(2) == lines{"start actor", "end actor"});
  CHECK(require_value(request_blocking<int>(
          require_value(spawn_restartable(system, doubler, 1)), 4))
        == 8);
}

TEST_CASE_METHOD(local_tree, "a log that throws does not harm the supervisor") {
  start_tree(make_unlimited_supervisor().child(make_traced_child("a")),
             {.log = [](log_level, std::string_view) {
               throw std::runtime_error{"disk full"};
             }});
  send_text("a");
  CHECK(await_next_event(event_kind::failed, "a").reason == "crash");
  CHECK(await_generation("a", 2));
}

TEST_CASE_METHOD(local_tree, "one tree's stream cannot be given to another") {
  start_tree(make_unlimited_supervisor());
  auto second =
    supervise(system, make_unlimited_supervisor(), {.events = tree->events()});
  REQUIRE(get_errc(second) == errc::invalid_argument);
  CHECK_THAT(describe(second.error()), contains("new event_stream"));
}

TEST_CASE_METHOD(
  local_tree,
  "observers that share a feed each get all events after their creation") {
  start_tree(make_unlimited_supervisor().child(make_traced_child("a")));
  auto early_stream = tree->events();
  send_text("a");
  await_event(early_stream, event_kind::started, "a");
  auto late_stream = tree->events();
  REQUIRE_FALSE(tree->stop("a"));
  for (auto* stream : {&early_stream, &late_stream}) {
    CHECK(require_value(stream->next(0s)).kind == event_kind::stopped);
    CHECK(get_errc(stream->next(0s)) == errc::timeout);
  }
}

TEST_CASE_METHOD(local_tree, "a lookup succeeds after a started event, and a "
                             "kill is sent before its response") {
  start_tree(make_unlimited_supervisor().child(make_traced_child("a")));
  for (int iteration = 0; iteration < 40; ++iteration) {
    await_next_event(event_kind::started, "a");
    auto instance = require_value(tree->lookup("a"));
    REQUIRE_FALSE(tree->kill("a"));
    REQUIRE_FALSE(request_blocking<int>(instance, 1));
  }
}

TEST_CASE("a published lagged event counts the unread events as lost too") {
  runtime::event_hub hub;
  auto stream = hub.open();
  std::vector<event> published{{.kind = event_kind::started},
                               {.kind = event_kind::lagged, .lost = 5},
                               {.kind = event_kind::stopped}};
  hub.publish(published);
  CHECK(require_value(stream.next(0s)).lost == 6);
  CHECK(require_value(stream.next(0s)).kind == event_kind::stopped);
  CHECK(get_errc(stream.next(0s)) == errc::timeout);
}
