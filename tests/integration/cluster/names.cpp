// The node's C++ API: lifecycle, registry, and refs across nodes.

#include "protocol/messages.hpp"
#include "support/nodes.hpp"

#include <caf/io/middleman.hpp>

#include <format>
#include <future>

using namespace swactor;
using namespace swactor::test;

namespace {

/// Traces the node that owns a name, or "no owner".
caf::behavior owner_watcher(caf::event_based_actor*, const trace& owners) {
  return {[owners](const name_change& change) {
    owners.add(change.owner ? change.owner->node : "no owner");
  }};
}

typed_counter::behavior_type doubler() {
  return {[](int value) { return 2 * value; }};
}

} // namespace

TEST_CASE_METHOD(in_process_cluster,
                 "a registered name is found everywhere until it is "
                 "unregistered or its actor exits") {
  launch("a", get_system("a"));
  launch("b", get_system(GENERATE("a", "b")));
  await_all_joined();
  trace owners;
  auto observer = get_system("a").spawn(owner_watcher, owners);
  REQUIRE_FALSE(get_node("a").watch("service", observer));
  CHECK(owners.take_lines(1) == lines{"no owner"});

  auto service =
    spawn_in(get_node("b").handle()->home_system(), make_counter_behavior);
  auto first = require_value(get_node("b").register_name("service", service));
  CHECK(require_value(request_blocking<int>(
          require_value(get_node("a").lookup_consistent("service")), 2))
        == 2);
  CHECK(require_value(get_node("a").whereis("service")).token == first.token);
  CHECK(get_node("a").list("se").size() == 1);
  CHECK(get_node("a").list("x").empty());
  CHECK(owners.take_lines(1) == lines{"b"});

  REQUIRE_FALSE(get_node("b").unregister_name("service"));
  CHECK(get_errc(get_node("a").lookup_consistent("service"))
        == errc::unknown_name);
  CHECK(get_errc(get_node("b").unregister_name("service"))
        == errc::unknown_name);
  CHECK(require_value(get_node("b").register_name("service", service)).token
        > first.token);
  send_anonymously(service, std::string{"normal"});
  CHECK(owners.take_lines(3) == lines{"no owner", "b", "no owner"});
  CHECK(get_node("a").list().empty());
}

TEST_CASE_METHOD(in_process_cluster,
                 "the registry accepts each operation as a message") {
  start({"a", "b"});
  const auto& local_registry = get_node("a").handle();
  const auto& remote_registry = get_node("b").handle();
  std::string name = "service";
  trace owners;
  auto observer = get_system("a").spawn(owner_watcher, owners);
  require_value(request_blocking(local_registry, watch_atom_v, name, observer));
  auto service = spawn_in(get_system("b"), make_counter_behavior);
  CHECK(require_value(request_blocking<name_info>(
                        remote_registry, register_atom_v, name, service))
          .node
        == "b");
  auto found = require_value(request_blocking<caf::actor>(
    local_registry, lookup_atom_v, consistent_atom_v, name));
  CHECK(found == service);
  CHECK(require_value(
          request_blocking<caf::actor>(local_registry, lookup_atom_v, name))
        == service);
  CHECK(require_value(request_blocking<name_list>(local_registry, list_atom_v))
          .names.size()
        == 1);
  CHECK(require_value(request_blocking<name_list>(local_registry, list_atom_v,
                                                  std::string{"x"}))
          .names.empty());
  CHECK(get_errc(request_blocking<name_info>(local_registry, register_atom_v,
                                             std::string{"alias"}, found))
        == errc::invalid_argument);
  CHECK(owners.take_lines(2) == lines{"no owner", "b"});

  require_value(
    request_blocking(local_registry, unwatch_atom_v, name, observer));
  require_value(request_blocking(remote_registry, unregister_atom_v, name));
  CHECK(get_errc(request_blocking<caf::actor>(local_registry, lookup_atom_v,
                                              consistent_atom_v, name))
        == errc::unknown_name);
  require_value(
    request_blocking(local_registry, watch_atom_v, name,
                     caf::actor_cast<caf::strong_actor_ptr>(observer)));
  CHECK(owners.take_lines(1) == lines{"no owner"});
}

TEST_CASE_METHOD(
  in_process_cluster,
  "of three claims one wins and its name is released when its node stops") {
  start({"a", "b", "c", "d"});
  std::vector<std::future<caf::expected<name_info>>> claims;
  for (const auto* name : {"b", "c", "d"})
    claims.push_back(
      std::async(std::launch::async,
                 [&claimant_node = get_node(name),
                  actor = spawn_in(get_system(name), make_counter_behavior)] {
                   return claimant_node.register_name("contended", actor);
                 }));
  lines winners;
  std::vector<caf::error> errors;
  for (auto& claim : claims) {
    if (auto result = claim.get())
      winners.push_back(result->node);
    else
      errors.push_back(result.error());
  }
  REQUIRE(winners.size() == 1);
  for (const auto& error : errors) {
    CHECK(get_errc(error) == errc::name_taken);
    CHECK_THAT(describe(error),
               contains(std::format("on node {}", quote(winners[0]))));
  }
  await_actor("a", "contended");
  nodes.erase(winners[0]);
  for (auto& entry : nodes)
    CHECK(wait_until([&] { return entry.second.list().empty(); }));
}

TEST_CASE_METHOD(
  in_process_cluster,
  "a named child that restarts 1000 times never resolves to its predecessor") {
  types.add("worker", make_counter_behavior);
  root.child(make_remote_child("db"));
  start({"a", "b"});
  auto db = require_value(get_node("a").ref("db"));
  for (uint32_t round = 1; round <= 1000; ++round) {
    await_state("db", child_state::running, round);
    REQUIRE(require_value(request_blocking<int>(db, 1)) == 1);
    send_anonymously(await_actor("b", "db"), std::string{"crash"});
  }
  CHECK(await_state("db", child_state::running, 1001).restarts == 1000);
  CHECK(get_errc(get_node("a").register_name(
          "db", spawn_in(get_system("a"), make_counter_behavior)))
        == errc::name_taken);
}

TEST_CASE_METHOD(in_process_cluster,
                 "an actor that claims a taken name is not kept alive") {
  start({"a", "b"});
  auto holder = spawn_in(get_system("a"), make_counter_behavior);
  require_value(get_node("a").register_name("contended", holder));
  await_actor("b", "contended");
  auto standby = spawn_in(get_system("b"), make_counter_behavior);
  CHECK(get_errc(get_node("b").register_name("contended", standby))
        == errc::name_taken);
  auto weak = std::exchange(standby, nullptr).address();
  CHECK(wait_until([&weak] { return !caf::actor_cast<caf::actor>(weak); }));
}

TEST_CASE_METHOD(in_process_cluster,
                 "a typed ref follows a move and a wrong type is an error") {
  types.add("doubler", doubler);
  root.child(make_remote_child("twice", "doubler"));
  start({"a"});
  auto twice = require_value(get_node("a").ref<typed_counter>("twice"));
  start({"b"});
  CHECK(require_value(request_blocking<int>(twice, 2)) == 4);
  CHECK(get_errc(get_node("a").lookup<typed_echo>("twice"))
        == errc::wrong_type);
  CHECK(get_errc(get_node("a").ref<typed_echo>("twice")) == errc::wrong_type);
  start({"c"});
  REQUIRE_FALSE(get_node("b").stop());
  CHECK(await_state("twice", child_state::running, 2).node == "c");
  CHECK(require_value(request_blocking<int>(twice, 3)) == 6);
}

TEST_CASE_METHOD(in_process_cluster,
                 "a request to an instance whose node is lost gets an error") {
  types.add(
    "silent", [child_log = log](caf::event_based_actor* self) -> caf::behavior {
      return {
        [=, promises =
              std::make_shared<std::vector<caf::response_promise>>()](int) {
          promises->push_back(self->make_response_promise());
          child_log.add("requested");
        }};
    });
  root.child(make_remote_child("db", "silent"));
  start({"a", "b"});
  caf::scoped_actor self{get_system("a")};
  auto request = request_as(self, require_value(get_node("a").ref("db")), 1);
  REQUIRE(log.await_line("requested"));
  nodes.erase("b");
  systems.erase("b");
  auto response = await_response<int>(request);
  REQUIRE_FALSE(response);
  CHECK(response.error() != caf::sec::request_timeout);
}

TEST_CASE_METHOD(
  in_process_cluster,
  "refs in the tree of one node find siblings and the cluster's names") {
  add_type("worker");
  root.child(child_of_type("shared", "worker"));
  auto proxy = [](caf::event_based_actor*, const child_context& context,
                  const caf::actor& db) -> caf::behavior {
    return {[db](int) { return db; },
            [context](const std::string& name) { return *context.ref(name); }};
  };
  node_trees.push_back(make_unlimited_supervisor("own")
                         .child(child("api", proxy, this_child, ref_to("db")))
                         .child(child("db", make_counter_behavior)));
  start({"a"});
  auto api = await_actor("a", "api@a");
  CHECK(require_value(request_blocking<int>(
          require_value(request_blocking<caf::actor>(api, 0)), 5))
        == 5);
  CHECK(require_value(request_blocking<int>(await_actor("a", "db@a"), 1)) == 6);
  CHECK(
    require_value(request_blocking<int>(
      require_value(request_blocking<caf::actor>(api, std::string{"shared"})),
      1))
    == 1);
}

TEST_CASE_METHOD(in_process_cluster,
                 "a command to a stopping node fails with the reason") {
  node_trees.push_back(
    make_unlimited_supervisor("own").child(child("db", make_counter_behavior)));
  start({"a"});
  for (int round = 0; round < 5; ++round) {
    start({"b"});
    await_actor("a", "db@b");
    get_node("b").request_stop();
    std::set<std::string> outcomes;
    REQUIRE(wait_until([&] {
      outcomes.insert(describe(get_node("a").stop("db@b")));
      return outcomes.contains("no node 'b' is linked");
    }));
    for (const auto& outcome : outcomes)
      CHECK_THAT(
        outcome,
        Catch::Matches("normal|no node 'b' is linked|.* stop(ping|ped)|node "
                       "'b' was lost before it responded.*"));
    REQUIRE_FALSE(get_node("b").wait(test_timeout));
  }
}

TEST_CASE_METHOD(
  in_process_cluster,
  "another protocol version is rejected with the version in the error") {
  launch("a", get_system("a"));
  auto& middleman = get_system("b").middleman();
  auto link_actor = require_value(
    middleman.remote_actor(voter_address.host, voter_address.port));
  auto other_version = protocol::protocol_version + 1;
  CHECK_THAT(
    describe(request_blocking<std::string>(link_actor, detail::command_atom_v,
                                           other_version, std::string{})
               .error()),
    contains(std::format("not {}", other_version)));
  caf::scoped_actor self{get_system("b")};
  send_from(self, link_actor, detail::hello_atom_v, other_version,
            std::string{}, caf::actor_cast<caf::strong_actor_ptr>(self));
  self->receive(
    [&](detail::hello_atom, bool is_final, const std::string& reason) {
      CHECK(is_final);
      CHECK_THAT(reason, contains(std::format("protocol version {} differs",
                                              other_version)));
    });
}

TEST_CASE_METHOD(
  in_process_cluster,
  "a node reports start and join errors and rejects calls once stopped") {
  auto invalid_config = make_config("b");
  invalid_config.name = "b@c";
  CHECK(get_errc(node::start(get_system("b"), invalid_config))
        == errc::invalid_config);
  local_system plain;
  CHECK_THAT(describe(node::start(plain.system, make_config("b")).error()),
             contains("swactor::init"));

  launch("b", get_system("b"),
         {.log = [](auto, auto) { throw std::runtime_error{"no log"}; }});
  CHECK(get_errc(get_node("b").wait_until_joined(1ms)) == errc::timeout);
  CHECK(get_errc(get_node("b").lookup_consistent("db")) == errc::no_leader);
  auto stale_control = get_node("b").control();
  auto ref = require_value(stale_control.ref("db"));
  CHECK_FALSE(get_node("b").stop());
  nodes.clear();
  CHECK(get_errc(stale_control.status()) == errc::not_running);
  CHECK(get_errc(stale_control.lookup("db")) == errc::not_running);
  CHECK_FALSE(request_blocking<int>(ref, 1));
}

TEST_CASE_METHOD(
  in_process_cluster,
  "a request that waits for a node-scoped child fails when that is removed") {
  add_type("worker");
  node_trees.push_back(make_unlimited_supervisor("own").child(
    child_of_type("db", "worker").backoff({.base = 1h, .max = 1h})));
  start({"a"});
  for (uint32_t round : {1, 2}) {
    await_state("db@a", child_state::running, round);
    send_anonymously(await_actor("a", "db@a"), std::string{"crash"});
  }
  await_state("db@a", child_state::restarting, 2);
  caf::scoped_actor self{get_system("a")};
  auto request = request_as(
    self, require_value(get_node("a").ref("db@a", {.wait = forever})), 1);
  REQUIRE_FALSE(get_node("a").remove("db@a"));
  CHECK(get_errc(await_response<int>(request)) == errc::unavailable);
}
