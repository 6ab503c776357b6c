// Resource use of refs, watches and clients, and callbacks that block.

#include "caf_compat/io/middleman.hpp"
#include "node/client.hpp"
#include "runtime/ref_table.hpp"
#include "support/memory.hpp"
#include "support/nodes.hpp"

#include <caf/actor_registry.hpp>

#include <format>

using namespace swactor;
using namespace swactor::test;

namespace {

/// Keeps each `int` request open, and traces "requested". On a text it answers
/// them all, newest first.
caf::behavior deferring_child(caf::event_based_actor* self, const trace& log) {
  using request_list = std::vector<std::pair<int, caf::response_promise>>;
  auto requests = std::make_shared<request_list>();
  return {
    [self, log, requests](int value) {
      requests->emplace_back(value, self->make_response_promise());
      log.add("requested");
    },
    [requests](const std::string&) {
      for (; !requests->empty(); requests->pop_back())
        requests->back().second.deliver(requests->back().first);
    },
  };
}

/// Counts the actors in CAF's registry whose ids are `first_id` or greater.
size_t count_registered_actors(caf::actor_system& system,
                               caf::actor_id first_id) {
  size_t count = 0;
  for (auto id = system.next_actor_id(); id >= first_id; --id)
    if (system.registry().get(id) != nullptr)
      ++count;
  return count;
}

} // namespace

TEST_CASE_METHOD(in_process_cluster,
                 "a ref's default wait grows with the lease") {
  lease = GENERATE(as<duration>{}, 3s, 8s);
  launch("b", get_system("b"));
  // Equal options give one ref.
  CHECK(require_value(get_node("b").ref("db"))
        == require_value(get_node("b").ref("db", {.wait = 30s + 3 * lease})));
}

TEST_CASE_METHOD(in_process_cluster,
                 "refs to a remote child leak no memory, and its "
                 "callers keep their identity") {
  types.add("sender_id", [](caf::event_based_actor* self) -> caf::behavior {
    return {[self](int) { return self->current_sender()->id(); }};
  });
  root.child(make_remote_child("db", "sender_id"));
  start({"a", "b"});
  auto instance = await_actor("a", "db");
  caf::scoped_actor self{get_system("a")};
  std::set<caf::actor_id> sender_ids;
  // CAF 0.17 keeps the timeout of each request of a blocking actor.
  auto baseline = measure_heap_growth(1000, [&] {
    require_value(await_response<caf::actor_id>(request_as(self, instance, 1)));
  });
  auto growth = measure_heap_growth(1000, [&] {
    auto ref = require_value(get_node("a").ref("db"));
    sender_ids.insert(
      require_value(await_response<caf::actor_id>(request_as(self, ref, 1))));
  });
  CHECK(growth - baseline < 64);
  CHECK(sender_ids.size() == 1);
}

TEST_CASE_METHOD(in_process_cluster,
                 "of many open remote requests, only the unanswered "
                 "fail when the instance ends") {
  constexpr int count = 200;
  types.add("deferring", deferring_child, log);
  root.child(make_remote_child("db", "deferring"));
  start({"a", "b"});
  await_actor("a", "db");
  trace results;
  auto send_requests = [&] {
    // The requester drops the ref while its requests are open.
    spawn_in(get_system("a"), [results, control = get_node("a").control()](
                                caf::event_based_actor* self) {
      for (int value = 0; value < count; ++value)
        request_as(self, *control.ref("db"), value)
          .then(
            [=](int reply) {
              results.add(reply == value ? "equal" : "different");
            },
            [=](const caf::error& error) { results.add(describe(error)); });
    });
    REQUIRE(log.take_lines(count).size() == count);
  };
  send_requests();
  send_anonymously(await_actor("b", "db"), std::string{"answer"});
  CHECK(results.take_lines(count) == lines(count, "equal"));
  send_requests();
  nodes.erase("b");
  systems.erase("b");
  auto errors = results.take_lines(count);
  CHECK(errors.size() == count);
  for (const auto& error : errors)
    REQUIRE_THAT(error, !contains("timeout") && !Catch::Equals("equal"));
}

TEST_CASE_METHOD(in_process_cluster,
                 "refs that only other nodes hold are bounded once "
                 "their names are gone") {
  constexpr size_t max_orphans = runtime::ref_table::max_orphans;
  types.add("worker", make_counter_behavior);
  root.child(child_of_type("db", "worker"));
  start({"a"});
  await_actor("a", "db");
  // CAF does the same to a handle when it serializes it.
  auto export_ref = [this](const std::string& name) {
    return caf_compat::expose_actor(caf::actor_cast<caf::strong_actor_ptr>(
      require_value(get_node("a").ref(name))));
  };
  auto live_name_ref = export_ref("db");
  auto locally_held = require_value(get_node("a").ref("later"));
  auto first_id = export_ref("later");
  caf::actor_id last_id = 0;
  for (size_t index = 0; index < 5 * max_orphans; ++index)
    last_id = export_ref(std::format("gone-{}", index));
  CHECK(count_registered_actors(get_system("a"), first_id) < 3 * max_orphans);
  for (auto id : {live_name_ref, locally_held.id(), last_id})
    CHECK(get_system("a").registry().get(id) != nullptr);
}

TEST_CASE_METHOD(in_process_cluster, "watches leak no memory") {
  start({"a"});
  auto make_watcher = [this] {
    return spawn_in(get_system("a"), []() -> caf::behavior {
      return {[](const name_change&) {}, [](int value) { return value; }};
    });
  };
  auto watcher = make_watcher();
  bool unwatches = GENERATE(true, false);
  int index = 0;
  CHECK(measure_heap_growth(1000,
                            [&] {
                              auto name = std::format("name-{}", ++index);
                              REQUIRE_FALSE(get_node("a").watch(name, watcher));
                              require_value(request_blocking<int>(watcher, 0));
                              if (unwatches)
                                require_value(request_blocking(
                                  get_node("a").handle(), unwatch_atom_v, name,
                                  watcher));
                              else
                                watcher = make_watcher();
                            })
        < 64);
}

TEST_CASE_METHOD(in_process_cluster,
                 "a node keeps no actor for disconnected clients") {
  start({"a"});
  auto first_id = get_system("a").next_actor_id();
  auto run_client = [this] {
    node_system client_system;
    node_impl::client client{client_system.system, voter_address, test_timeout};
    REQUIRE(
      client.execute(protocol::status_request{}, test_timeout).has_value());
  };
  // CAF's helper for a client that leaves at once lives for 5 minutes.
  for (int round = 0; round < 20; ++round)
    run_client();
  CHECK(wait_until(
    [&] { return count_registered_actors(get_system("a"), first_id) <= 2; }));
}

TEST_CASE_METHOD(in_process_cluster,
                 "blocking calls in a rank function fail at once") {
  add_type("worker");
  trace errors;
  auto rank = [this, errors](std::string_view, const node_offer&) {
    auto& self = get_node("a");
    for (const auto& error :
         {self.cluster_status().error(), self.lookup_consistent("db").error(),
          self.advertise({}, {}), self.wait_until_joined(), self.wait()})
      errors.add(describe(error));
    return 0.0;
  };
  launch("a", get_system("a"), {.rank = rank});
  start({"b"});
  require_value(get_node("a").add("root", child_of_type("db", "worker")));
  auto messages = errors.take_lines();
  REQUIRE(messages.size() >= 5);
  for (const auto& error : messages)
    CHECK_THAT(error, contains("blocking calls are not allowed"));
}
