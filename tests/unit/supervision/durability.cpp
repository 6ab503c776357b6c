#include "unit/supervision/tree_fixture.hpp"

#include <catch2/catch.hpp>

#include <format>

using namespace swactor;
using namespace swactor::test;
using namespace std::chrono_literals;

namespace {

struct node_tree_fixture : tree_fixture {
  node_tree_fixture() : tree_fixture(owner_kind::node) {}
};

/// Has room for `free_slot_count` more instances, in two placement classes.
struct job_queue_fixture : supervision::tree_effects {
  supervision::start_result
  start_instance(const supervision::child& target) override {
    ++attempt_count;
    if (target.spec.options().type == "unplaceable")
      return {.pending_reason = "no such node", .class_id = 2};
    if (free_slot_count == 0)
      return {.pending_reason =
                std::array{"no cpu", "no memory"}[started.size() % 2],
              .class_id = 1};
    --free_slot_count;
    started.push_back(target.id);
    return {fencing_token{target.id}};
  }

  void stop_instance(const supervision::child&,
                     supervision::stop_mode) override {}

  void on_child_changed(const supervision::child&) override {
    ++change_count;
  }

  void on_child_erased(const supervision::child&) override {}
  void report_event(event_kind, const supervision::child&,
                    std::string_view) override {}

  strategies strategy_registry;
  supervision::supervision_tree trees{
    *this, strategy_registry, supervision::supervision_tree::owner_kind::node,
    1};
  size_t free_slot_count = 0;
  size_t attempt_count = 0;
  size_t change_count = 0;
  std::vector<supervision::child_id> started;
};

} // namespace

TEST_CASE_METHOD(node_tree_fixture,
                 "a supervisor's retry keeps stopped and ended children") {
  auto failing_supervisor =
    make_supervisor_spec(
      "inner", one_for_one,
      {make_worker("stopped"), make_worker("finished", transient),
       make_worker("failed").max_restarts(0), make_worker("other")})
      .intensity(0, 1s);
  // The supervisor is a root, is below a root that fails too, or is restarted.
  start_root(GENERATE_COPY(values<supervisor_spec>(
    {failing_supervisor,
     make_supervisor_spec("root", one_for_one, {failing_supervisor})
       .intensity(0, 1s),
     make_supervisor_spec("root", one_for_one, {failing_supervisor})})));
  trees->stop_child("stopped", make_callback(), now);
  run_until_idle();
  exit_and_run("finished", exit_kind::clean);
  exit_and_run("failed");
  auto trace = exit_and_run("other");
  CHECK(trace + advance_time(1s) == "start other");
  CHECK(get_state("stopped") == "stopped");
  CHECK(get_state("finished") == "finished");
  CHECK(get_state("failed") == "failed");
}

TEST_CASE_METHOD(node_tree_fixture, "max_restarts counts across root retries") {
  start_root(make_supervisor_spec("root", one_for_one,
                                  {make_worker("a").max_restarts(2)})
               .intensity(0, 1s));
  for (std::string_view expected : {"start a", "start a", ""}) {
    exit_and_run("a");
    CHECK(advance_time(1min) == expected);
  }
  CHECK(get_state("a") == "failed");
}

TEST_CASE_METHOD(node_tree_fixture, "on a node only start undoes a stop") {
  start_root(
    make_supervisor_spec("root", one_for_all,
                         {make_worker("a"), make_worker("b", transient),
                          make_worker("c", transient)}));
  exit_and_run("b", exit_kind::clean);
  exit_and_run("c", exit_kind::clean);
  trees->stop_child("b", make_callback(), now);
  CHECK(exit_and_run("a") == "start a, start c");
  exit_and_run("c", exit_kind::clean);
  trees->stop_child("root", make_callback(), now);
  run_until_idle();
  trees->start_child("root", make_callback());
  CHECK(run_until_idle() == "start a, start c");
  trees->start_child("b", make_callback());
  CHECK(run_until_idle() == "start b");
}

TEST_CASE_METHOD(node_tree_fixture,
                 "a permanent supervisor repeats its significant job") {
  start_root(make_supervisor_spec(
    "root", one_for_one,
    {make_supervisor_spec("inner", one_for_one,
                          {make_worker("a", transient).significant()})
       .auto_shutdown(auto_shutdown::any_significant)}));
  CHECK(exit_and_run("a", exit_kind::clean) == "start a");
}

TEST_CASE_METHOD(tree_fixture, "by default a child is retried without limit") {
  start_root(supervisor_spec{"root"}.child(make_worker("a")));
  for (int i = 0; i < 100; ++i) {
    auto trace = exit_and_run("a");
    REQUIRE(trace + advance_time(10s) == "start a");
  }
}

TEST_CASE_METHOD(job_queue_fixture, "a queue of jobs costs linear work") {
  constexpr size_t job_count = 100'000;
  trees.add_root(supervisor_spec{"jobs"}.pool(make_worker("model")));
  trees.advance({});
  trees.add_child("jobs", child_of_type("first", "unplaceable"), {});
  auto model = make_worker("", temporary);
  for (size_t i = 0; i < job_count; ++i)
    trees.add_child("jobs", model.named(std::format("job-{}", i)), {});
  trees.advance({});
  // The bound also ends a quadratic run early.
  for (size_t i = 0; i < job_count && attempt_count <= 5 * job_count; ++i) {
    ++free_slot_count;
    trees.retry_pending_after_release();
    trees.advance({});
    auto id = started.at(i);
    trees.on_exited(id, fencing_token{id}, exit_kind::clean, {}, {});
  }
  CHECK(started.size() == job_count);
  CHECK(std::ranges::is_sorted(started));
  CHECK(attempt_count <= 5 * job_count);
  CHECK(change_count <= 10 * job_count);
}

TEST_CASE_METHOD(node_tree_fixture, "the quota counts all trees and pools") {
  start_root(
    make_supervisor_spec("one", one_for_one, {make_worker("a").replicas(3)}));
  start_root(supervisor_spec{"jobs"}.pool(make_worker("model")));
  auto usage = trees->get_quota_usage();
  CHECK(usage.child_count == 5);
  auto remainder = make_worker("b").replicas(supervision::max_child_count - 5);
  CHECK(trees->check_added_quota(remainder));
  trees->add_child("jobs", make_worker("member"), make_callback());
  run_until_idle();
  CHECK(trees->check_added_quota(remainder).error_or({}).code
        == errc::invalid_spec);
  trees->remove_child("member", make_callback(), now);
  run_until_idle();
  CHECK(trees->get_quota_usage().spec_bytes == usage.spec_bytes);
}

TEST_CASE("a stored failure count is reset while the child runs") {
  struct : node_tree_fixture {
    void save_child(const supervision::child& target) override {
      tree_fixture::save_child(target);
      if (target.get_name() == "a")
        stored_failure_count = target.failure_count;
    }

    uint32_t stored_failure_count = 0;
  } fixture;

  const backoff limited{.limit = 2, .reset_after = 10s};
  SECTION("for a worker") {
    fixture.start_root(
      supervisor_spec{"root"}.child(make_worker("a").backoff(limited)));
    fixture.exit_and_run("a");
  }
  SECTION("for a supervisor") {
    auto nested = supervisor_spec{"a"}.intensity(0, 1s).child(make_worker("b"));
    fixture.start_root(
      supervisor_spec{"root"}.child(child_spec{nested}.backoff(limited)));
    fixture.exit_and_run("b");
  }
  fixture.advance_time(5s);
  CHECK(fixture.stored_failure_count == 1);
  fixture.advance_time(6s);
  CHECK(fixture.stored_failure_count == 0);
}

TEST_CASE_METHOD(node_tree_fixture, "a job that finishes while its root "
                                    "escalates does not run again") {
  start_root(
    make_supervisor_spec("root", one_for_one,
                         {make_worker("job", transient), make_worker("slow"),
                          make_worker("crashing")})
      .intensity(0, 1s));
  report_exit("crashing", exit_kind::failure);
  trees->advance(now);
  CHECK(exit_and_run("job", exit_kind::clean) == "stop slow");
  CHECK(advance_time(1s) == "start slow, start crashing");
}
