// Faults of children, callbacks and the system that must not harm a supervisor.

#include "support/workers.hpp"

#include <pthread.h>

using namespace swactor;
using namespace swactor::test;

namespace {

/// Makes the creation of threads fail while it exists, by a default stack size
/// that exceeds the address space.
class thread_creation_fault {
public:
  thread_creation_fault() {
    REQUIRE(pthread_getattr_default_np(&defaults_) == 0);
    pthread_attr_t oversized;
    pthread_attr_init(&oversized);
    pthread_attr_setstacksize(&oversized, size_t{1} << 60);
    REQUIRE(pthread_setattr_default_np(&oversized) == 0);
    pthread_attr_destroy(&oversized);
  }

  thread_creation_fault(const thread_creation_fault&) = delete;
  thread_creation_fault& operator=(const thread_creation_fault&) = delete;

  ~thread_creation_fault() {
    pthread_setattr_default_np(&defaults_);
    pthread_attr_destroy(&defaults_);
  }

private:
  pthread_attr_t defaults_{};
};

/// Runs a callback at each exit, and restarts the child.
class callback_strategy : public restart_strategy {
public:
  explicit callback_strategy(std::function<void()> callback)
    : callback_(std::move(callback)) {}

  decision on_exit(const child_exit&, const siblings&) override {
    callback_();
    return decision::restart({});
  }

private:
  std::function<void()> callback_;
};

/// On an `int`, awaits a response from `peer` and traces "awaiting".
caf::behavior awaiting_child(caf::event_based_actor* self,
                             const caf::actor& peer, const trace& log) {
  return {[self, peer, log](int value) {
    request_as(self, peer, value).await([log](int) { log.add("answered"); });
    log.add("awaiting");
  }};
}

} // namespace

TEST_CASE_METHOD(local_tree, "a child that awaits a response can be killed") {
  caf::scoped_actor silent_peer{system};
  auto peer = caf::actor_cast<caf::actor>(silent_peer);
  auto spec = GENERATE(false, true)
                ? child<caf::detached>("a", awaiting_child, peer, log)
                : child("a", awaiting_child, peer, log);
  start_tree(make_unlimited_supervisor().child(
    spec.shutdown(1ms).stuck_after(test_timeout / 2)));
  for (uint32_t count = 1; count <= 100; ++count) {
    REQUIRE(await_generation("a", count));
    send_anonymously(require_value(tree->lookup("a")), 1);
    REQUIRE(log.take_lines(1) == lines{"awaiting"});
    REQUIRE_FALSE(tree->kill("a"));
    REQUIRE(await_next_event(event_kind::failed, "a").reason == "killed");
  }
  REQUIRE(await_generation("a", 101));
  send_anonymously(require_value(tree->lookup("a")), 1);
  REQUIRE(log.take_lines(1) == lines{"awaiting"});
  CHECK(tree->shutdown().remaining.empty());
}

TEST_CASE_METHOD(local_tree,
                 "a thread that cannot be created fails only its child") {
  start_tree(
    make_unlimited_supervisor().child(child("a", make_counter_behavior)));
  auto spec = GENERATE(false, true)
                ? child<caf::detached>("b", make_counter_behavior)
                : task("b", [](const std::stop_token&) {}).restart(temporary);
  {
    thread_creation_fault fault;
    auto added = tree->add(spec);
    REQUIRE(get_errc(added) == errc::start_failed);
    CHECK_THAT(describe(added.error()), contains("cannot create a thread"));
  }
  CHECK(await_generation("a", 1));
  CHECK(require_value(tree->add(spec)) == "b");
}

TEST_CASE_METHOD(local_tree, "bad_alloc in a child fails only that child") {
  auto throw_bad_alloc = [](const child_context&) { throw std::bad_alloc{}; };
  start_tree(
    make_unlimited_supervisor().child(child("a", make_counter_behavior)));
  for (const auto& hooks : {actor_hooks{.on_construct = throw_bad_alloc},
                            actor_hooks{.on_init = throw_bad_alloc}})
    CHECK(get_errc(tree->add(make_traced_child("b", hooks)))
          == errc::start_failed);
  require_value(tree->add(task("c", [](const std::stop_token&) {
                            throw std::bad_alloc{};
                          }).restart(temporary)));
  CHECK_THAT(await_next_event(event_kind::failed, "c").reason,
             contains("bad_alloc"));
  CHECK(await_generation("a", 1));
}

TEST_CASE_METHOD(local_tree, "a log sink that blocks stalls no restart") {
  gate sink_gate;
  trace logged;
  start_tree(
    make_unlimited_supervisor().child(child("a", make_counter_behavior)),
    {.log = [sink_gate, logged](log_level, std::string_view text) {
      sink_gate.wait();
      logged.add(text);
    }});
  REQUIRE(sink_gate.await_waiter());
  send_text("a");
  CHECK(await_generation("a", 2));
  bool stays_blocked = GENERATE(false, true);
  if (!stays_blocked)
    sink_gate.open();
  CHECK(tree->shutdown().outcome == shutdown_outcome::clean);
  CHECK(logged.take_lines().size() == (stays_blocked ? 0 : 7));
  sink_gate.open();
}

TEST_CASE_METHOD(local_tree, "a log sink without a thread is an error") {
  thread_creation_fault fault;
  auto result = supervise(system, make_unlimited_supervisor(),
                          {.log = [](log_level, std::string_view) {}});
  REQUIRE(get_errc(result) == errc::start_failed);
  CHECK_THAT(describe(result.error()), contains("supervise_options::log"));
}

TEST_CASE_METHOD(local_tree, "blocking calls in a strategy fail at once") {
  auto other =
    require_value(supervise(system, make_unlimited_supervisor("other")));
  auto stream = other.events();
  auto call_all = [&] {
    for (const auto& error :
         {tree->start("a"), tree->wait_until_started(), tree->wait().failure,
          other.status().error(), stream.next(1h).error(),
          supervise(system, make_unlimited_supervisor()).error()})
      log.add(describe(error));
    log.add(describe(stream.next(0s).error()));
  };
  factories registered_factories;
  registered_factories.add_strategy("callback", [&](argument_reader&) {
    return std::make_unique<callback_strategy>(call_all);
  });
  start_tree(make_unlimited_supervisor()
               .strategy("callback")
               .child(child("a", make_counter_behavior)),
             {.factories = registered_factories});
  send_text("a");
  REQUIRE(await_generation("a", 2));
  auto errors = log.take_lines();
  REQUIRE(errors.size() == 7);
  CHECK_THAT(errors.back(), contains("no event was received within 0s"));
  errors.pop_back();
  for (const auto& error : errors)
    CHECK_THAT(error, contains("blocking calls are not allowed")
                        && contains("swactor.supervisor"));
  tree.reset();
}
