#include "unit/supervision/tree_fixture.hpp"
#include "util/error.hpp"

#include <catch2/catch.hpp>

#include <format>

using namespace swactor;
using namespace swactor::test;
using namespace std::chrono_literals;
using Catch::Contains;

namespace {

supervisor_spec make_abc_root(std::string_view strategy) {
  return make_supervisor_spec(
    "root", strategy, {make_worker("a"), make_worker("b"), make_worker("c")});
}

supervisor_spec make_single_child_root(const child_spec& spec) {
  return make_supervisor_spec("root", one_for_one, {spec});
}

/// Restarts `b` with whichever child exits.
struct restart_with_b_strategy : restart_strategy {
  decision on_exit(const child_exit&, const siblings&) override {
    return decision::restart({"b"});
  }
};

} // namespace

TEST_CASE_METHOD(tree_fixture,
                 "the strategy selects the children that restart") {
  auto [strategy, expected] = GENERATE(table<std::string_view, std::string>({
    {one_for_one, "start b"},
    {one_for_all, "stop c, stop a, start a, start b, start c"},
    {rest_for_one, "stop c, start b, start c"},
    {notify, ""},
  }));
  CHECK(start_root(make_abc_root(strategy)) == "start a, start b, start c");
  CHECK(exit_and_run("b") == expected);
  CHECK(events.count("failed b") == 1);
}

TEST_CASE_METHOD(tree_fixture, "the restart type chooses which exits count") {
  start_root(
    make_supervisor_spec("root", one_for_one,
                         {make_worker("a"), make_worker("b", transient),
                          make_worker("c", temporary)}));
  CHECK(exit_and_run("a", exit_kind::clean) == "start a");
  CHECK(exit_and_run("b") == "start b");
  CHECK(exit_and_run("b", exit_kind::clean).empty());
  CHECK(exit_and_run("c").empty());
  CHECK(get_state("b") == "finished");
  CHECK(get_state("c") == "gone");
}

TEST_CASE_METHOD(tree_fixture,
                 "a child's own limits leave its siblings running") {
  auto [limited, reason] = GENERATE(table<child_spec, std::string>({
    {make_worker("a").max_restarts(2), "max_restarts of 2"},
    {make_worker("a").backoff({.base = {}, .limit = 2}), "3 times in a row"},
    {make_worker("a").intensity(2, 1s), "2 restarts in 1s"},
  }));
  start_root(
    make_supervisor_spec("root", one_for_one, {limited, make_worker("b")}));
  CHECK(exit_and_run("a") == "start a");
  CHECK(exit_and_run("a") == "start a");
  CHECK(exit_and_run("a").empty());
  CHECK(get_state("a") == "failed");
  CHECK_THAT(get_status("a").reason, Contains(reason));
  CHECK(get_state("b") == "running");
}

TEST_CASE_METHOD(tree_fixture, "an escalation carries its chain of causes") {
  auto middle = make_supervisor_spec("middle", one_for_one, {make_worker("a")})
                  .intensity(0, 1s);
  start_root(
    make_supervisor_spec("root", one_for_one, {middle, make_worker("b")})
      .intensity(1, 1s));
  CHECK(exit_and_run("a") == "start a");
  CHECK(exit_and_run("a") == "stop b");
  CHECK(trees->has_ended());
  CHECK(trees->get_first_failure().message
        == "'a': boom -> 'middle' exceeded 0 restarts in 1s -> 'root' exceeded "
           "1 restart in 1s");
}

TEST_CASE_METHOD(tree_fixture,
                 "a thousand consecutive failures have bounded delays") {
  start_root(make_single_child_root(make_worker("a").backoff(
    {.limit = backoff::no_limit, .jitter_percent = 50})));
  CHECK(exit_and_run("a") == "start a");
  for (int i = 1; i < 1'000; ++i) {
    REQUIRE(exit_and_run("a").empty());
    auto delay = trees->get_next_deadline() - now;
    REQUIRE(delay >= (i > 10 ? 5'000ms : 5ms));
    REQUIRE(delay <= 10s);
    REQUIRE(advance_time(delay - 1ns).empty());
    REQUIRE(advance_time(1ns) == "start a");
  }
}

TEST_CASE_METHOD(tree_fixture, "crashes wider than the window never escalate") {
  start_root(make_single_child_root(make_worker("a")).intensity(1, 1s));
  for (int i = 0; i < 100; ++i) {
    REQUIRE(exit_and_run("a") == "start a");
    advance_time(1s);
  }
}

TEST_CASE_METHOD(tree_fixture, "a backoff longer than the window still ends") {
  start_root(make_single_child_root(make_worker("a"))
               .intensity(2, 1s)
               .backoff({.base = 5s, .limit = 4}));
  failing_start_counts["a"] = 100;
  exit_and_run("a");
  for (int i = 0; i < 10; ++i)
    advance_time(10s);
  CHECK(failing_start_counts["a"] == 96);
  CHECK(get_state("a") == "failed");
  CHECK(get_state("root") == "running");
}

TEST_CASE_METHOD(tree_fixture,
                 "failed initialisations are counted and retried") {
  start_root(make_single_child_root(make_worker("a").max_restarts(3)));
  failing_start_counts["a"] = 2;
  CHECK(exit_and_run("a") == "fail a, fail a, start a");
  CHECK(get_status("a").restarts == 3);
  CHECK(exit_and_run("a").empty());
}

TEST_CASE_METHOD(tree_fixture, "later siblings wait for a child to be ready") {
  CHECK(start_root(make_supervisor_spec(
          "root", one_for_one,
          {make_worker("a").ready_within(1s), make_worker("b")}))
        == "start a");
  trees->on_ready(instances.at("a").id, instances.at("a").token, now);
  CHECK(run_until_idle() == "start b");
}

TEST_CASE_METHOD(tree_fixture,
                 "a stale exit does not affect the new instance") {
  start_root(make_abc_root(one_for_all));
  auto stale = instances.at("b");
  trees->stop_child("b", make_callback(), now);
  CHECK(exit_and_run("b").empty());
  trees->start_child("b", make_callback());
  CHECK(run_until_idle() == "start b");
  trees->on_exited(stale.id, stale.token, exit_kind::failure, "again", now);
  CHECK(run_until_idle().empty());
  CHECK(result_codes == std::vector{errc::none, errc::none});
}

TEST_CASE_METHOD(tree_fixture, "adds during crashes are all answered") {
  start_root(make_abc_root(GENERATE(one_for_one, one_for_all, rest_for_one)));
  for (int i = 0; i < 20; ++i) {
    trees->add_child("root", make_worker(std::format("early-{}", i)),
                     make_callback());
    report_exit("a", exit_kind::failure);
    trees->add_child("root", make_worker(std::format("late-{}", i)),
                     make_callback());
    run_until_idle();
  }
  CHECK(result_codes == std::vector(40, errc::none));
  CHECK(instances.size() == 43);
}

TEST_CASE_METHOD(tree_fixture,
                 "a middle supervisor's deadline kills all descendants") {
  child_spec middle = make_supervisor_spec(
    "middle", one_for_one,
    {make_supervisor_spec("low", one_for_one, {make_worker("a")}),
     make_worker("b")});
  start_root(make_supervisor_spec("root", one_for_one, {middle.shutdown(1s)}));
  slow_children = {"b"};
  trees->shut_down(supervision::stop_mode::graceful, now);
  CHECK(run_until_idle().empty());
  CHECK(advance_time(1s) == "kill a, kill b");
  CHECK(trees->has_ended());
  CHECK_THROWS_AS(
    trees->add_root(make_supervisor_spec("late", one_for_one, {})),
    util::error_exception);
}

TEST_CASE_METHOD(tree_fixture,
                 "significant children shut their supervisor down") {
  auto mode =
    GENERATE(auto_shutdown::any_significant, auto_shutdown::all_significant);
  start_root(make_supervisor_spec("root", one_for_one,
                                  {make_worker("a"),
                                   make_worker("b", transient).significant(),
                                   make_worker("c", temporary).significant()})
               .auto_shutdown(mode));
  if (mode == auto_shutdown::all_significant) {
    CHECK(exit_and_run("c").empty());
    CHECK(exit_and_run("b", exit_kind::clean) == "stop a");
  } else {
    CHECK(exit_and_run("b", exit_kind::clean) == "stop c, stop a");
  }
  CHECK(get_state("root") == "finished");
}

TEST_CASE_METHOD(tree_fixture, "a stuck child escalates and is not replaced") {
  start_root(make_supervisor_spec(
    "root", one_for_one,
    {make_supervisor_spec("middle", one_for_one, {make_worker("a")}),
     make_worker("b")}));
  unresponsive_children = {"a"};
  trees->stop_child("a", make_callback(), now);
  trees->on_stuck(instances.at("a").id, instances.at("a").token, now);
  CHECK(run_until_idle() == "stop b");
  CHECK(result_codes == std::vector{errc::stuck});
  CHECK(get_state("root") == "failed");
  CHECK_FALSE(trees->has_ended());
  CHECK(exit_and_run("a").empty());
  CHECK(trees->has_ended());
}

TEST_CASE_METHOD(tree_fixture, "a pending child blocks only tied siblings") {
  auto strategy = GENERATE(one_for_one, one_for_all, rest_for_one);
  bool is_tied = strategy != one_for_one;
  auto first = GENERATE_COPY(
    make_worker("a"), child_spec{make_supervisor_spec("middle", rest_for_one,
                                                      {make_worker("a")})});
  unplaceable_children = {"a"};
  CHECK(start_root(
          make_supervisor_spec("root", strategy, {first, make_worker("b")}))
        == (is_tied ? "" : "start b"));
  CHECK(get_status("a").reason == "no room");
  CHECK(get_state("b") == (is_tied ? "pending" : "running"));
  unplaceable_children.clear();
  trees->retry_pending();
  CHECK(run_until_idle() == (is_tied ? "start a, start b" : "start a"));
  CHECK(get_state("root") == "running");
}

TEST_CASE_METHOD(tree_fixture,
                 "an added child waits for a pending tied sibling") {
  start_root(make_abc_root(rest_for_one));
  unplaceable_children = {"c"};
  exit_and_run("c", exit_kind::lost);
  trees->add_child("root", make_worker("d"), make_callback());
  CHECK(run_until_idle().empty());
  CHECK(result_codes == std::vector{errc::none});
  unplaceable_children.clear();
  trees->retry_pending();
  CHECK(run_until_idle() == "start c, start d");
}

TEST_CASE_METHOD(tree_fixture, "lost children share one uncharged restart") {
  start_root(make_abc_root(rest_for_one).intensity(0, 1s));
  report_exit("c", exit_kind::lost);
  report_exit("a", exit_kind::lost);
  CHECK(run_until_idle() == "stop b, start a, start b, start c");
  CHECK(get_status("a").restarts == 1);
  CHECK(get_status("c").restarts == 1);
}

TEST_CASE_METHOD(tree_fixture,
                 "an eviction moves a child without charging a limit") {
  auto [strategy, expected] = GENERATE(table<std::string_view, std::string>({
    {notify, "stop b, start b"},
    {rest_for_one, "stop c, stop b, start b, start c"},
  }));
  start_root(make_abc_root(strategy).intensity(0, 1s));
  trees->evict_child(instances.at("b").id, "drained", now);
  CHECK(run_until_idle() == expected);
}

TEST_CASE("an eviction restarts the group of a child that is named name@node") {
  tree_fixture fixture{tree_fixture::owner_kind::node};
  fixture.start_root(make_supervisor_spec(
    "root@n", rest_for_one, {make_worker("a@n"), make_worker("b@n")}));
  fixture.trees->evict_child(fixture.instances.at("a@n").id, "changed",
                             fixture.now);
  CHECK(fixture.run_until_idle() == "stop b@n, stop a@n, start a@n, start b@n");
}

TEST_CASE_METHOD(tree_fixture, "overlapping groups restart as one") {
  strategy_registry.add("with_b", make_strategy<restart_with_b_strategy>);
  start_root(make_abc_root("with_b"));
  slow_children = {"b"};
  CHECK(exit_and_run("c").empty());
  CHECK(exit_and_run("a").empty());
  slow_children.clear();
  CHECK(run_until_idle() == "stop b, start a, start b, start c");
}

TEST_CASE("a node retries a failed root and resets its failure count") {
  tree_fixture fixture{tree_fixture::owner_kind::node};
  fixture.start_root(make_single_child_root(make_worker("a")).intensity(0, 1s));
  for (auto delay : {500ms, 1'000ms, 2'000ms, 500ms}) {
    fixture.advance_time(delay == 500ms ? 30s : 0s);
    CHECK(fixture.exit_and_run("a").empty());
    CHECK(fixture.get_state("root") == "failed");
    CHECK_THAT(fixture.get_status("root").reason, Contains("'a': boom"));
    CHECK(fixture.advance_time(delay - 1ns).empty());
    CHECK(fixture.advance_time(1ns) == "start a");
  }
}
