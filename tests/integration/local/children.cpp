// Kinds of children, their starts and stops, and the commands that control
// them.

#include "support/workers.hpp"

#include <format>

using namespace swactor;
using namespace swactor::test;
using namespace std::string_literals;

namespace {

struct sum_state {
  int sum = 0;
};

struct counter_state : sum_state {
  caf::behavior make_behavior() {
    return {[this](int increment) { return sum += increment; }};
  }
};

caf::behavior stateful_counter(caf::stateful_actor<counter_state>* self) {
  return get_state(self).make_behavior();
}

typed_counter::behavior_type
typed_stateful_counter(typed_counter::stateful_pointer<sum_state> self,
                       int first) {
  get_state(self).sum = first;
  return {[self](int increment) { return get_state(self).sum += increment; }};
}

class final_actor final : public caf::event_based_actor {
public:
  using event_based_actor::event_based_actor;

  caf::behavior make_behavior() override {
    return state_.make_behavior();
  }

private:
  counter_state state_;
};

class typed_class : public typed_counter::base {
public:
  explicit typed_class(caf::actor_config& config)
    : typed_counter::base(config) {}

  behavior_type make_behavior() override {
    return {[this](int increment) { return sum_ += increment; }};
  }

private:
  int sum_ = 0;
};

/// State that runs a function as it is destroyed.
struct destructor_hook {
  std::function<void()> on_destroy;

  ~destructor_hook() {
    on_destroy();
  }
};

caf::behavior slow_destructor_actor(caf::stateful_actor<destructor_hook>* self,
                                    trace log, gate exit_gate) {
  log.add("made");
  get_state(self).on_destroy = [log, exit_gate] {
    exit_gate.wait();
    log.add("destroyed");
  };
  return make_counter_behavior(self);
}

} // namespace

TEST_CASE_METHOD(local_tree, "every kind of actor restarts with new state") {
  auto spec = make_unlimited_supervisor()
                .child(child("function", make_counter_behavior))
                .child(child("lambda",
                             []() -> caf::behavior {
                               return {[sum = std::make_shared<int>()](
                                         int value) { return *sum += value; }};
                             }))
                .child(make_traced_child("class"))
                .child(child<final_actor>("final"))
                .child(child("stateful", stateful_counter))
                .child(child("typed", typed_stateful_counter, 0))
                .child(child<typed_class>("typed class"))
                .child(child<caf::detached>("detached", stateful_counter))
                .child(child<final_actor, caf::detached>("detached class"))
                .child(make_stateful_child<counter_state>("from state"));
  start_tree(spec);
  for (const auto& entry : spec.children()) {
    CAPTURE(entry.name());
    auto previous = require_value(tree->lookup(entry.name()));
    CHECK(require_value(request_blocking<int>(previous, 2)) == 2);
    CHECK(require_value(request_blocking<int>(previous, 3)) == 5);
    caf::anon_send_exit(previous, caf::exit_reason::kill);
    REQUIRE(await_generation(entry.name(), 2));
    CHECK(require_value(
            request_blocking<int>(require_value(tree->lookup(entry.name())), 1))
          == 1);
  }
  CHECK(tree->shutdown().outcome == shutdown_outcome::clean);
}

TEST_CASE_METHOD(local_tree, "children start in order and stop in reverse") {
  auto inner = make_unlimited_supervisor("inner")
                 .child(make_traced_child("b"))
                 .child(make_traced_child("c"));
  CHECK(start_tree(make_unlimited_supervisor()
                     .child(make_traced_child("a"))
                     .child(inner)
                     .child(make_traced_child("d")))
        == lines{"start a", "start b", "start c", "start d"});
  tree.reset();
  CHECK(log.take_lines() == lines{"end d", "end c", "end b", "end a"});
}

TEST_CASE_METHOD(local_tree,
                 "a replacement waits until the previous state is destroyed") {
  gate exit_gate;
  start_tree(make_unlimited_supervisor().child(
    GENERATE(false, true)
      ? child<caf::detached>("a", slow_destructor_actor, log, exit_gate)
      : child("a", slow_destructor_actor, log, exit_gate)));
  auto retained_handle = require_value(tree->lookup("a"));
  send_text("a");
  REQUIRE(exit_gate.await_waiter());
  CHECK(number(get_status("a").generation) == 1);
  exit_gate.open();
  CHECK(log.take_lines(2) == lines{"destroyed", "made"});
}

TEST_CASE_METHOD(local_tree, "a start that throws fails the tree's start") {
  auto hooks = GENERATE(actor_hooks{.on_construct = make_throwing_hook(1)},
                        actor_hooks{.on_init = make_throwing_hook(1)});
  auto failing_child =
    GENERATE(false, true)
      ? make_traced_child("b", hooks)
      : child<test_actor, caf::detached>("b", this_child, log, hooks);
  auto result = supervise(system, make_unlimited_supervisor()
                                    .child(make_traced_child("a"))
                                    .child(failing_child)
                                    .child(make_traced_child("c")));
  REQUIRE(get_errc(result) == errc::start_failed);
  CHECK_THAT(describe(result.error()), contains("'b'") && contains("refused"));
  auto traced = log.take_lines();
  std::erase(traced, "end b");
  CHECK(traced == lines{"start a", "end a"});
}

TEST_CASE_METHOD(local_tree,
                 "a restart that throws twice is counted and retried") {
  gate fourth_start;
  start_tree(make_unlimited_supervisor().child(
    make_traced_child("a", {.on_construct = make_throwing_hook(2, 2),
                            .on_init = [fourth_start](const auto& context) {
                              make_throwing_hook(3, 3)(context);
                              if (number(context.generation()) == 4)
                                fourth_start.wait();
                            }})));
  send_text("a");
  REQUIRE(fourth_start.await_waiter());
  CHECK(get_errc(tree->lookup("a")) == errc::unavailable);
  fourth_start.open();
  REQUIRE(await_generation("a", 4));
  CHECK(get_status("a").restarts == 3);
  CHECK_THAT(get_status("a").last_exit, contains("refused"));
}

TEST_CASE_METHOD(local_tree, "commands work as calls") {
  start_tree(make_unlimited_supervisor());
  CHECK(require_value(tree->add(make_traced_child("a"))) == "a");
  CHECK(get_errc(tree->add(make_traced_child("a"))) == errc::duplicate_child);
  CHECK(get_errc(tree->start("a")) == errc::already_running);
  CHECK_FALSE(tree->stop("a"));
  CHECK(log.take_lines() == lines{"start a", "end a"});
  CHECK(get_status("a").state == child_state::stopped);
  CHECK(get_errc(tree->kill("a")) == errc::not_running);
  CHECK_FALSE(tree->start("a"));
  CHECK(tree->list().size() == 1);
  CHECK(require_value(tree->whereis("a")).token == get_status("a").token);
  CHECK_FALSE(tree->remove("a"));
  CHECK(log.take_lines() == lines{"start a", "end a"});
  CHECK(get_errc(tree->stop("a")) == errc::no_such_child);
  CHECK(get_errc(tree->lookup("a")) == errc::unknown_name);
  CHECK(get_errc(
          tree->add(make_traced_child("b", {.on_init = make_throwing_hook(1)})))
        == errc::start_failed);
  CHECK(get_errc(tree->add(make_traced_child("b").require("gpu")))
        == errc::invalid_spec);
  CHECK(get_errc(tree->add("missing", make_traced_child("b")))
        == errc::no_such_child);
  CHECK_FALSE(has_child("b"));
  tree->shutdown();
  CHECK(get_errc(tree->status()) == errc::not_running);
}

TEST_CASE_METHOD(local_tree, "commands work as messages") {
  start_tree(
    make_unlimited_supervisor().child(make_unlimited_supervisor("inner")));
  const auto& supervisor_handle = tree->handle();
  CHECK(require_value(request_blocking<std::string>(
          supervisor_handle, add_child_atom_v, make_traced_child("a")))
        == "a");
  require_value(request_blocking<std::string>(
    supervisor_handle, add_child_atom_v, "inner"s, make_traced_child("b")));
  require_value(request_blocking(supervisor_handle, stop_child_atom_v, "a"s));
  require_value(request_blocking(supervisor_handle, start_child_atom_v, "a"s));
  require_value(request_blocking(supervisor_handle, kill_child_atom_v, "a"s));
  REQUIRE(await_generation("a", 3));
  CHECK(require_value(
          request_blocking<caf::actor>(supervisor_handle, lookup_atom_v, "a"s))
        == require_value(tree->lookup("a")));
  require_value(request_blocking(supervisor_handle, remove_child_atom_v, "a"s));
  CHECK(get_errc(request_blocking(supervisor_handle, start_child_atom_v, "a"s))
        == errc::no_such_child);
  auto status = require_value(
    request_blocking<tree_status>(supervisor_handle, status_atom_v));
  REQUIRE(status.children.size() == 3);
  CHECK(status.children.back().supervisor == "inner");
}

TEST_CASE_METHOD(
  local_tree, "unexpected messages terminate neither supervisor nor sender") {
  start_tree(
    make_unlimited_supervisor()
      .child(make_traced_child("a"))
      .child(child("sender", [](caf::event_based_actor* self) -> caf::behavior {
        return {[self](const caf::actor& supervisor_handle) {
                  send_from(self, supervisor_handle, 1.5);
                  send_from(self, supervisor_handle, stop_child_atom_v,
                            "missing"s);
                  send_from(self, supervisor_handle, status_atom_v);
                },
                [](int value) { return value; }};
      })));
  const auto& supervisor_handle = tree->handle();
  auto child = require_value(tree->lookup("a"));
  auto sender = require_value(tree->lookup("sender"));
  auto failure = caf::make_error(caf::sec::runtime_error);
  require_value(request_blocking(sender, supervisor_handle));
  send_anonymously(supervisor_handle, failure);
  send_anonymously(supervisor_handle, caf::down_msg{child.address(), failure});
  send_anonymously(supervisor_handle, caf::down_msg{child.address(), failure});
  send_anonymously(supervisor_handle, caf::exit_msg{child.address(), {}});
  CHECK(request_blocking(supervisor_handle, "what"s).error()
        == caf::sec::unexpected_message);
  CHECK(number(get_status("a").generation) == 1);
  CHECK(require_value(request_blocking<int>(sender, 7)) == 7);
  CHECK(log.take_lines().empty());
}

TEST_CASE_METHOD(local_tree, "status is answered while a child is slow") {
  gate construct_gate;
  gate init_gate;
  gate exit_gate;
  launch(make_unlimited_supervisor().child(
    make_traced_child("a", {.on_construct = make_blocking_hook(construct_gate),
                            .on_init = make_blocking_hook(init_gate),
                            .on_exit = make_blocking_hook(exit_gate)})));
  for (const auto& current_gate : {construct_gate, init_gate}) {
    REQUIRE(current_gate.await_waiter());
    CHECK(get_status("a").state == child_state::starting);
    CHECK(get_errc(tree->wait_until_started(0s)) == errc::timeout);
    current_gate.open();
  }
  CHECK_FALSE(tree->wait_until_started());
  send_anonymously(tree->handle(), stop_child_atom_v, "a"s);
  REQUIRE(exit_gate.await_waiter());
  CHECK(get_status("a").state == child_state::stopping);
  exit_gate.open();
  CHECK(await_state("a", child_state::stopped));
}

TEST_CASE_METHOD(local_tree,
                 "a child that is stopped while it starts is stopped") {
  gate init_gate;
  actor_hooks hooks{.on_init = make_blocking_hook(init_gate)};
  launch(make_unlimited_supervisor().child(
    GENERATE(false, true)
      ? make_traced_child("a", hooks)
      : child<test_actor, caf::detached>("a", this_child, log, hooks)));
  REQUIRE(init_gate.await_waiter());
  CHECK(tree->shutdown(0s).remaining == lines{"a"});
  REQUIRE(await_state("a", child_state::stopping));
  init_gate.open();
  CHECK(tree->wait().outcome == shutdown_outcome::clean);
  CHECK(log.take_lines() == lines{"start a", "end a"});
}

TEST_CASE_METHOD(
  local_tree, "a crash that races with a stop and a start loses no instance") {
  start_tree(
    make_unlimited_supervisor().child(child("a", make_counter_behavior)));
  for (int iteration = 0; iteration < 200; ++iteration) {
    send_text("a");
    REQUIRE_FALSE(tree->stop("a"));
    REQUIRE_FALSE(tree->start("a"));
    auto token = get_status("a").token;
    REQUIRE(
      require_value(request_blocking<int>(require_value(tree->lookup("a")), 1))
      == 1);
    REQUIRE(get_status("a").token == token);
  }
}

TEST_CASE_METHOD(local_tree, "every add is answered while others crash") {
  start_tree(make_unlimited_supervisor()
               .strategy(GENERATE(one_for_one, rest_for_one, one_for_all))
               .child(child("victim", make_counter_behavior)));
  std::jthread killer{[this](const std::stop_token& stop) {
    while (!stop.stop_requested())
      if (!tree->kill("victim"))
        (void)wait_until([this] { return !!tree->lookup("victim"); });
  }};
  for (int i = 0; i < 40; ++i)
    CHECK(require_value(
            tree->add(child(std::format("new {}", i), make_counter_behavior)))
          == std::format("new {}", i));
  killer = {};
  CHECK(wait_until([this] { return tree->list().size() == 41; }));
}

TEST_CASE_METHOD(local_tree, "a registered type takes its args") {
  factories registered_types;
  registered_types.add("tally", [](argument_reader& args) -> factory_ptr {
    return actor_factory(typed_stateful_counter,
                         static_cast<int>(args.get<int64_t>("first")));
  });
  registered_types.add<final_actor>("sealed").add("counter",
                                                  make_counter_behavior);
  start_tree(make_unlimited_supervisor()
               .child(child_of_type("a", "tally").args({{"first", {"40"}}}))
               .child(child_of_type("b", "sealed"))
               .child(child_of_type("c", "counter")),
             {.factories = registered_types});
  CHECK(require_value(request_blocking<int>(
          require_value(tree->lookup<typed_counter>("a")), 2))
        == 42);
  CHECK_THAT(describe(tree->add(child_of_type("d", "tally")).error()),
             contains("first"));
  CHECK_THAT(describe(tree->add(child_of_type("d", "taly")).error()),
             contains("did you mean 'tally'"));
}

TEST_CASE_METHOD(local_tree,
                 "an invalid spec is rejected before anything starts") {
  auto get_spec_error = [this](child_spec last,
                               std::string_view strategy = one_for_one) {
    auto result = supervise(system, make_unlimited_supervisor()
                                      .strategy(strategy)
                                      .child(make_traced_child("a"))
                                      .child(std::move(last)));
    REQUIRE(get_errc(result) == errc::invalid_spec);
    return describe(result.error());
  };
  CHECK_THAT(get_spec_error(make_traced_child("a")), contains("used twice"));
  CHECK_THAT(get_spec_error(make_traced_child("")), contains("empty"));
  CHECK_THAT(get_spec_error(make_unlimited_supervisor("root")),
             contains("used twice"));
  CHECK_THAT(get_spec_error(make_traced_child("b").shutdown(-1s)),
             contains("negative"));
  CHECK_THAT(get_spec_error(make_traced_child("b").failover(failover::eager),
                            one_for_all),
             contains("eager"));
  CHECK_THAT(get_spec_error(make_traced_child("b"), "one_for_none"),
             contains("one_for_one"));
  CHECK_THAT(get_spec_error(make_traced_child("b").require("gpu")),
             contains("cluster"));
  CHECK_THAT(get_spec_error(child_of_type("b", "unregistered")),
             contains("unknown child type"));
  CHECK_THAT(get_spec_error(task("b", [](const std::stop_token&) {}).health()),
             contains("health"));
  CHECK(log.take_lines().empty());
}

TEST_CASE_METHOD(local_system,
                 "a system without init is rejected with the remedy") {
  test_config plain_config{[](caf::actor_system_config&) {}};
  caf::actor_system uninitialised_system{plain_config};
  auto result = supervise(uninitialised_system, make_unlimited_supervisor());
  REQUIRE_FALSE(result);
  CHECK_THAT(describe(result.error()), contains("swactor::init"));
}
