#include "unit/supervision/tree_fixture.hpp"

#include <catch2/catch.hpp>

using namespace swactor;
using namespace swactor::test;
using namespace std::chrono_literals;

namespace {

struct takeover_fixture : tree_fixture {
  takeover_fixture() : tree_fixture(owner_kind::node) {}

  /// Changes the leader, releases the slow instances, and returns the trace.
  std::string take_over(const std::set<std::string>& lost = {}) {
    change_leader(lost);
    auto first_trace = run_until_idle();
    CHECK((slow_children.empty() || first_trace.empty()));
    slow_children.clear();
    return first_trace + run_until_idle();
  }

  std::vector<child_spec> three_workers{make_worker("a"), make_worker("b"),
                                        make_worker("c")};
};

} // namespace

TEST_CASE_METHOD(takeover_fixture, "a new leader adopts survivors untouched") {
  start_root(
    make_supervisor_spec("root", one_for_one, three_workers).intensity(0, 1s));
  auto before = get_status("c");
  CHECK(take_over({"b"}) == "start b");
  CHECK(get_status("c").token == before.token);
  CHECK(get_state("root") == "running");
}

TEST_CASE_METHOD(takeover_fixture,
                 "a new leader finishes a group restart in order") {
  start_root(make_supervisor_spec("root", rest_for_one, three_workers));
  slow_children = {"c"};
  exit_and_run("a");
  CHECK(take_over() == "stop c, stop b, start a, start b, start c");
}

TEST_CASE_METHOD(takeover_fixture,
                 "a new leader finishes an eviction in order") {
  start_root(make_supervisor_spec("root", rest_for_one, three_workers));
  slow_children = {"b"};
  trees->evict_child(instances.at("b").id, "drained", now);
  CHECK(run_until_idle() == "stop c");
  CHECK(take_over() == "stop b, start b, start c");
}

TEST_CASE_METHOD(takeover_fixture,
                 "a new leader restarts a failed supervisor's group") {
  auto middle = make_supervisor_spec("middle", one_for_one, {make_worker("a")})
                  .intensity(0, 1s);
  start_root(make_supervisor_spec(
    "root", rest_for_one, {middle, make_worker("b"), make_worker("c")}));
  slow_children = {"c"};
  exit_and_run("a");
  CHECK(take_over() == "stop c, stop b, start a, start b, start c");
}

TEST_CASE_METHOD(takeover_fixture,
                 "a new leader continues a first start in order") {
  slow_children = {"b"};
  start_root(make_supervisor_spec(
    "root", GENERATE(one_for_one, rest_for_one),
    {make_supervisor_spec("middle", one_for_one, three_workers),
     make_worker("d")}));
  CHECK(take_over() == "start b, start c, start d");
}

TEST_CASE_METHOD(takeover_fixture,
                 "a new leader finishes an automatic shutdown") {
  start_root(make_supervisor_spec("root", one_for_one,
                                  {make_worker("a"), make_worker("b"),
                                   make_worker("c", temporary).significant()})
               .auto_shutdown(auto_shutdown::any_significant));
  slow_children = {"b"};
  exit_and_run("c", exit_kind::clean);
  CHECK(take_over() == "stop b, stop a");
  CHECK(get_state("root") == "finished");
}

TEST_CASE_METHOD(takeover_fixture,
                 "a new leader starts no temporary child twice") {
  start_root(make_supervisor_spec(
    "root", one_for_all, {make_worker("a"), make_worker("b", temporary)}));
  CHECK(take_over({"a", "b"}) == "start a");
  CHECK(get_state("b") == "gone");
}

TEST_CASE_METHOD(takeover_fixture,
                 "a temporary child lost in a stopping tree is gone") {
  start_root(make_supervisor_spec(
    "root", one_for_one, {make_worker("a"), make_worker("b", temporary)}));
  trees->stop_child("root", make_callback(), now);
  take_over({"a", "b"});
  trees->start_child("root", make_callback());
  CHECK(run_until_idle() == "start a");
}

TEST_CASE_METHOD(takeover_fixture,
                 "under notify a new leader starts only the unstarted") {
  unplaceable_children = {"c"};
  start_root(make_supervisor_spec("root", notify, three_workers));
  unplaceable_children.clear();
  CHECK(take_over({"a"}) == "start c");
  CHECK(get_state("a") == "failed");
}

TEST_CASE_METHOD(takeover_fixture,
                 "inactive children stay inactive under a new leader") {
  start_root(
    make_supervisor_spec("root", one_for_one,
                         {make_worker("a", transient),
                          make_worker("b").max_restarts(0), make_worker("c")}));
  trees->stop_child("c", make_callback(), now);
  exit_and_run("a", exit_kind::clean);
  exit_and_run("b");
  CHECK(take_over().empty());
  CHECK(get_state("a") == "finished");
  CHECK(get_state("b") == "failed");
  CHECK(get_state("c") == "stopped");
}

TEST_CASE_METHOD(
  takeover_fixture,
  "a restart waits for the siblings that a new leader restarts") {
  start_root(make_supervisor_spec(
    "root", rest_for_one,
    {make_supervisor_spec("middle", one_for_one, {make_worker("a")}),
     make_worker("b")}));
  slow_children = {"a"};
  change_leader({"a"});
  CHECK(exit_and_run("b").empty());
  slow_children.clear();
  CHECK(run_until_idle() == "start a, start b");
}
