#include "supervision/spec_diff.hpp"
#include "support/property.hpp"
#include "unit/supervision/tree_fixture.hpp"
#include "util/strings.hpp"

#include <format>

using namespace swactor;
using namespace swactor::test;

namespace {

struct spec_diff_fixture : tree_fixture {
  spec_diff_fixture() : tree_fixture(owner_kind::node) {}

  supervision::spec_diff make_diff(const std::vector<child_spec>& roots) {
    return {*trees, roots, context, [](const auto&) { return false; }};
  }

  std::string format_changes(const child_spec& root) {
    std::vector<std::string> lines;
    for (auto diff = make_diff({root}); const auto& entry : diff.get_changes())
      lines.push_back(std::format("{} {} ({})", name_of(entry.what), entry.name,
                                  entry.detail));
    return util::join(lines);
  }

  /// Applies `root` without waiting for starts. Returns the removal trace.
  std::string begin_apply(const child_spec& root) {
    std::string removed;
    for (auto diff = make_diff({root}); const auto& entry : diff.get_removals())
      trees->remove_siblings(entry, make_callback(), now);
    if (!make_diff({root}).get_removals().empty())
      removed = run_until_idle() + "; ";
    make_diff({root}).apply(now);
    return removed;
  }

  std::string apply_spec(const child_spec& root) {
    auto removed = begin_apply(root);
    return removed + run_until_idle();
  }

  std::string get_child_order() const {
    std::string result;
    for (const auto& entry : trees->get_status(now).children)
      result += entry.supervisor.empty() ? "" : entry.name;
    return result;
  }

  supervision::validation_context context{strategy_registry};
};

child_spec make_updated_worker(std::string name) {
  return make_worker(std::move(name)).args({{"version", {"2"}}});
}

} // namespace

TEST_CASE_METHOD(spec_diff_fixture,
                 "a revision restarts what changed and what is tied to it") {
  auto strategy = GENERATE(one_for_one, rest_for_one, one_for_all, notify);
  start_root(make_supervisor_spec(
    "root", strategy, {make_worker("a"), make_worker("b"), make_worker("c")}));
  auto next = make_supervisor_spec(
    "root", strategy,
    {make_worker("a"), make_updated_worker("b"), make_worker("c")});
  auto changes = format_changes(next);
  auto trace = apply_spec(next);
  if (strategy == rest_for_one) {
    CHECK(changes
          == "restart b (args), restart c (rest_for_one ties it to 'b')");
    CHECK(trace == "stop c, stop b, start b, start c");
  } else if (strategy == one_for_all) {
    CHECK(trace == "stop c, stop b, stop a, start a, start b, start c");
  } else {
    CHECK(changes == "restart b (args)");
    CHECK(trace == "stop b, start b");
  }
  CHECK(format_changes(next).empty());
}

TEST_CASE_METHOD(spec_diff_fixture,
                 "a revision reorders children without restarting them") {
  start_root(
    make_supervisor_spec("root", rest_for_one,
                         {make_worker("a"), make_worker("x"), make_worker("y"),
                          make_worker("b"), make_worker("c")}));
  trees->add_child("root", make_worker("h"), make_callback());
  run_until_idle();
  auto next = make_supervisor_spec(
    "root", rest_for_one,
    {make_worker("a"), make_worker("n"), make_worker("c"), make_worker("b")});
  CHECK(format_changes(next)
        == "remove x (), remove y (), add n (worker), update b (it now starts "
           "after 'c')");
  CHECK(apply_spec(next) == "stop y, stop x; start n");
  change_leader();
  CHECK(get_child_order() == "ancbh");
  CHECK(exit_and_run("c") == "stop h, stop b, start c, start b, start h");
}

TEST_CASE_METHOD(spec_diff_fixture,
                 "a supervisor takes a new strategy while its children run") {
  start_root(make_supervisor_spec("root", one_for_one,
                                  {make_worker("a"), make_worker("b")}));
  auto next = make_supervisor_spec("root", one_for_all,
                                   {make_worker("a"), make_worker("b")});
  CHECK(format_changes(next) == "update root (strategy)");
  CHECK(apply_spec(next).empty());
  CHECK(exit_and_run("b") == "stop a, start a, start b");
}

TEST_CASE_METHOD(spec_diff_fixture,
                 "more or fewer replicas do not affect the other replicas") {
  auto make_replicated_root = [](uint32_t count) {
    return make_supervisor_spec("root", one_for_one,
                                {make_worker("w").replicas(count)});
  };
  CHECK(start_root(make_replicated_root(2)) == "start w-0, start w-1");
  CHECK(apply_spec(make_replicated_root(4)) == "start w-2, start w-3");
  CHECK(apply_spec(make_replicated_root(3)) == "stop w-3; ");
}

TEST_CASE_METHOD(
  spec_diff_fixture,
  "a changed child that had failed runs again unless it was stopped manually") {
  start_root(
    make_supervisor_spec("root", notify, {make_worker("a"), make_worker("b")}));
  exit_and_run("a");
  trees->stop_child("b", make_callback(), now);
  run_until_idle();
  CHECK(apply_spec(make_supervisor_spec(
          "root", notify, {make_updated_worker("a"), make_updated_worker("b")}))
        == "start a");
}

TEST_CASE_METHOD(spec_diff_fixture,
                 "a revision that conflicts with a kept child is rejected") {
  start_root(make_supervisor_spec("other", one_for_one, {make_worker("x")}));
  start_root(make_supervisor_spec("root", one_for_one, {}));
  trees->add_child("root", make_worker("e").failover(failover::eager),
                   make_callback());
  CHECK_THROWS_WITH(format_changes(make_supervisor_spec("root", one_for_one,
                                                        {make_worker("x")})),
                    Catch::Contains("'x' is in use under 'other'"));
  CHECK_THROWS_WITH(
    format_changes(make_supervisor_spec("root", one_for_all, {})),
    Catch::Contains("'e': failover"));
  CHECK_THROWS_WITH(
    format_changes(make_supervisor_spec(
      "root", one_for_one, {make_supervisor_spec("other", notify, {})})),
    Catch::Contains("as a root"));
}

TEST_CASE_METHOD(spec_diff_fixture,
                 "no more children start at once than the limit allows") {
  trees->set_max_starts(2);
  start_root(
    make_supervisor_spec("root", one_for_one, {make_worker("w").replicas(5)}));
  for (const auto& entry : std::map{instances}) {
    slow_children.insert(entry.first);
    report_exit(entry.first, exit_kind::lost);
  }
  run_until_idle();
  CHECK(instances.size() == 2);
  trees->stop_child("w-2", make_callback(), now);
  try_complete_transition("w-0");
  run_until_idle();
  CHECK(instances.size() == 3);
  slow_children.clear();
  CHECK(run_until_idle() == "start w-1, start w-3, start w-4");
}

TEST_CASE("revisions between crashes converge to the last spec") {
  check_property(
    [] {
      spec_diff_fixture fixture;
      auto generate_strategy = [] {
        return std::array{one_for_one, rest_for_one,
                          one_for_all}[generate_number(0, 2)];
      };
      child_spec root;
      std::string expected_order;
      for (int round = 0; round < 6; ++round) {
        std::string letters = "abcdefS";
        for (size_t i = 1; i < letters.size(); ++i)
          std::swap(letters[i], letters[generate_number<size_t>(0, i)]);
        expected_order =
          letters.substr(0, generate_number<size_t>(0, letters.size()));
        // The letters after S are the children of S.
        std::array<std::vector<child_spec>, 2> levels;
        for (size_t i = 0; i < expected_order.size(); ++i)
          if (std::string name{expected_order[i]}; name != "S")
            levels[i > expected_order.find('S')].push_back(
              generate_number(0, 3) == 0 ? make_updated_worker(name)
                                         : make_worker(name));
        if (expected_order.contains('S'))
          levels[0].emplace_back(
            make_supervisor_spec("S", generate_strategy(), levels[1]));
        root = make_supervisor_spec("root", generate_strategy(), levels[0]);
        fixture.trees->set_max_starts(generate_number<size_t>(1, 4));
        fixture.begin_apply(root);
        for (auto step_count = generate_number(0, 8); step_count > 0;
             --step_count) {
          fixture.trees->advance(fixture.now);
          if (fixture.instances.empty())
            break;
          auto [name, selected] = *std::next(
            fixture.instances.begin(),
            generate_number<ptrdiff_t>(0, std::ssize(fixture.instances) - 1));
          if (!fixture.try_complete_transition(name))
            fixture.report_exit(name, exit_kind::failure);
        }
        fixture.unplaceable_children = {
          std::string{letters[generate_number(0, 6)]}};
        fixture.trees->retry_pending();
        fixture.trees->advance(fixture.now);
        if (generate_number(0, 4) == 0)
          fixture.change_leader();
      }
      fixture.unplaceable_children.clear();
      fixture.trees->retry_pending();
      fixture.run_until_idle();
      RC_ASSERT(fixture.get_child_order() == expected_order);
      RC_ASSERT(fixture.format_changes(root).empty());
      RC_ASSERT(fixture.trees->get_backlog_size() == 0U);
      for (const auto& entry : fixture.trees->get_status(fixture.now).children)
        RC_ASSERT(entry.state == child_state::running);
    },
    1000);
}

TEST_CASE_METHOD(spec_diff_fixture, "a new backoff repeats no finished job") {
  auto make_tree = [](backoff backoff_policy) {
    return make_supervisor_spec(
      "root", one_for_one,
      {make_worker("job", transient).backoff(backoff_policy)});
  };
  start_root(make_tree({.limit = 20}));
  exit_and_run("job", exit_kind::clean);
  CHECK(format_changes(make_tree({})) == "update job (backoff)");
  CHECK(apply_spec(make_tree({})).empty());
  CHECK(apply_spec(make_tree({.max = 1s})).empty());
  auto job = make_worker("job", transient);
  CHECK(apply_spec(make_supervisor_spec("root", one_for_one, {job})).empty());
  CHECK(
    apply_spec(make_supervisor_spec("root", one_for_one, {job.shutdown(1s)}))
    == "start job");
}
