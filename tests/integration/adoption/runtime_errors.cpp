// Usage errors that are detected at run time. misuse/ has the compile errors.

#include "support/actors.hpp"

#include <format>

namespace swactor::test {

namespace {

caf::behavior make_doubler(caf::event_based_actor*) {
  return {[](int x) { return 2 * x; }};
}

supervisor_spec make_doubler_spec() {
  return supervisor_spec{"app"}.child(child("a", make_doubler));
}

} // namespace

TEST_CASE("the error for a missing init call names that function") {
  test_config config{[](caf::actor_system_config&) {
    // CAF 1 needs its own types registered, whatever the config.
    caf::actor_system_config other;
    init_local(other);
  }};
  caf::actor_system system{config};
  auto tree = supervise(system, make_doubler_spec());
  REQUIRE_FALSE(tree);
  CHECK_THAT(describe(tree.error()), contains("swactor::init_local(config)"));
}

TEST_CASE_METHOD(local_system, "a ref reports that its owner was dropped") {
  auto orphan = require_value(
    require_value(supervise(system, make_doubler_spec())).ref("a"));
  auto response = request_blocking<int>(orphan, 1);
  REQUIRE_FALSE(response);
  CHECK_THAT(describe(response.error()), contains("'a' is stopped"));
}

TEST_CASE_METHOD(local_system,
                 "instance_of gives the actor itself at each start") {
  trace actor_ids;
  auto make_dependent = [actor_ids](caf::event_based_actor* self,
                                    const caf::actor& dependency) {
    actor_ids.add(std::to_string(dependency.id()));
    return make_doubler(self);
  };
  auto tree = require_value(
    supervise(system, make_doubler_spec()
                        .strategy(rest_for_one)
                        .child(child("b", make_dependent, instance_of("a")))));
  auto first = actor_ids.take_lines(1);
  CHECK(first
        == lines{std::format("{}", require_value(tree.lookup("a")).id())});
  REQUIRE_FALSE(tree.kill("a"));
  auto second = actor_ids.take_lines(1);
  CHECK(second
        == lines{std::format("{}", require_value(tree.lookup("a")).id())});
  CHECK(second != first);
}

} // namespace swactor::test
