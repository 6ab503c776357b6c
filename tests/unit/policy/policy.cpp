#include "policy/constraint.hpp"
#include "swactor/policy/backoff.hpp"
#include "swactor/policy/intensity.hpp"
#include "swactor/policy/strategies.hpp"

#include "policy/intensity_window.hpp"
#include "support/property.hpp"

using namespace swactor;
using namespace std::literals;
using Catch::Contains;
using test::check_property;
using test::generate_number;

namespace {

using name_list = std::vector<std::string>;

/// Generates durations of all orders of magnitude, up to `forever`.
duration generate_duration() {
  return duration{(INT64_MAX - generate_number(0L, 1000L))
                  >> generate_number(0, 63)};
}

decision consult_strategy(std::string_view strategy, child_exit exit,
                          const arguments& parameters = {}) {
  return strategies{}
    .make(strategy, parameters)
    ->on_exit(exit, {{"db"}, {"cache"}, {"log"}, {"api"}});
}

bool is_satisfied(std::string_view text) {
  capabilities node;
  node.labels = {{"zone", "eu 1"}, {"cuda", "12.10"}, {"gpu", "a100"}};
  node.resources = {{"gpu", 2}, {"tpu", 0}, {"disk", INT64_MAX}};
  return policy::constraint::parse(text).is_satisfied_by(node);
}

} // namespace

TEST_CASE("backoff restarts at once and then doubles up to its maximum") {
  backoff policy{.base = 10ms, .max = 50ms};
  std::vector<duration> delays;
  for (uint32_t failures = 1; failures <= 6; ++failures)
    delays.push_back(policy.delay(failures));
  CHECK(delays == std::vector<duration>{0ms, 10ms, 20ms, 40ms, 50ms, 50ms});
}

TEST_CASE("backoff equals plain doubling for a thousand consecutive failures") {
  check_property([] {
    backoff policy{.base = generate_duration(), .max = generate_duration()};
    auto expected = std::min(policy.base, policy.max);
    for (uint32_t failures = 2; failures <= 1000; ++failures) {
      RC_ASSERT(policy.delay(failures).count() == expected.count());
      expected = expected > policy.max / 2 ? policy.max : expected * 2;
    }
    RC_ASSERT(policy.delay(generate_number(1000U, UINT32_MAX - 1)) == expected);
    RC_ASSERT(policy.delay(UINT32_MAX) == expected);
  });
}

TEST_CASE("a backoff with a base or maximum of zero never waits") {
  for (uint32_t failures : {0U, 1U, 2U, 65U, UINT32_MAX}) {
    CHECK(backoff{.base = 0s}.delay(failures) == 0s);
    CHECK(backoff{.max = 0s}.delay(failures) == 0s);
    CHECK(backoff::none().allows(failures));
  }
}

TEST_CASE("jitter shortens a delay by at most jitter_percent") {
  CHECK(backoff{.base = 1s, .jitter_percent = 50}.delay(2, 1U << 31) == 750ms);
  check_property([] {
    backoff policy{.base = generate_duration(), .max = generate_duration()};
    auto failures = generate_number(0U, 100U);
    auto full_delay = policy.delay(failures).count();
    policy.jitter_percent = generate_number(0U, 100U);
    auto random = static_cast<uint32_t>(generate_number(0UL, UINT32_MAX));
    auto jitter = full_delay - policy.delay(failures, random).count();
    RC_ASSERT(jitter >= 0);
    RC_ASSERT(jitter <= full_delay / 100 * policy.jitter_percent);
  });
}

TEST_CASE("consecutive failures have a limit and are reset by uptime") {
  backoff policy{.limit = 3, .reset_after = 30s};
  CHECK(policy.count_failure(2, 30s - 1ns) == 3);
  CHECK(policy.count_failure(2, 30s) == 1);
  CHECK(policy.count_failure(UINT32_MAX, 0s) == UINT32_MAX);
  CHECK(policy.allows(3));
  CHECK_FALSE(policy.allows(4));
}

TEST_CASE("an intensity window agrees with a list of all restarts") {
  check_property([] {
    intensity limit{generate_number(0U, 5U), duration{generate_number(1, 20)}};
    policy::intensity_window window{limit};
    std::vector<time_point> restart_times;
    time_point now;
    for (int step = 0; step < 60; ++step) {
      now += duration{generate_number(0, 6)};
      if (generate_number(0, 20) == 0) {
        window.reset();
        restart_times.clear();
      }
      auto expected_count = static_cast<size_t>(
        std::ranges::count_if(restart_times, [&](time_point restart_time) {
          return now - restart_time < limit.within;
        }));
      RC_ASSERT(window.get_restart_count(now) == expected_count);
      bool is_allowed = window.try_record_restart(now);
      RC_ASSERT(is_allowed == (expected_count < limit.restarts));
      if (is_allowed)
        restart_times.push_back(now);
    }
  });
}

TEST_CASE("a full window expires restarts early by at most its resolution") {
  constexpr duration within = 1024ms;
  policy::intensity_window window{{UINT32_MAX, within}};
  for (int64_t i = 1; i <= 300'000; ++i) {
    time_point now{i * 10us};
    REQUIRE(window.try_record_restart(now));
    auto exact_count = std::min<int64_t>(i, within / 10us);
    auto missing_count =
      exact_count - static_cast<int64_t>(window.get_restart_count(now));
    if (missing_count < 0
        || missing_count > (i < exact_count + 1024 ? 0 : 1ms / 10us))
      FAIL("after restart " << i << ", " << missing_count
                            << " restarts are missing");
  }
  CHECK(window.get_restart_count(time_point{1h}) == 0);
}

TEST_CASE("crashes spaced wider than the window never fill it") {
  policy::intensity_window window{{1, 10s}};
  for (int crash = 0; crash < 1000; ++crash)
    REQUIRE(window.try_record_restart(time_point{crash * 11s}));
}

TEST_CASE("an intensity of zero allows no restart") {
  CHECK_FALSE(
    policy::intensity_window{{0, 10s}}.try_record_restart(time_point{1h}));
}

TEST_CASE("only a reset empties an unbounded window") {
  policy::intensity_window window{{1, forever}};
  CHECK(window.try_record_restart(time_point{1h}));
  CHECK_FALSE(window.try_record_restart(never - 1ns));
  window.reset();
  CHECK(window.try_record_restart(never - 1ns));
}

TEST_CASE("the restart type determines which exits need a restart") {
  for (auto exit : {exit_kind::clean, exit_kind::failure, exit_kind::lost}) {
    CHECK(needs_restart(permanent, exit));
    CHECK_FALSE(needs_restart(temporary, exit));
  }
  CHECK_FALSE(needs_restart(transient, exit_kind::clean));
  CHECK(needs_restart(transient, exit_kind::failure));
  CHECK(needs_restart(transient, exit_kind::lost));
}

TEST_CASE("the built-in strategies select the children that restart") {
  CHECK(consult_strategy(one_for_one, {"log"}).action
        == decision::verb::restart);
  CHECK(consult_strategy(one_for_one, {"log"}).others.empty());
  CHECK(consult_strategy(one_for_all, {"log"}).others
        == name_list{"db", "cache", "log", "api"});
  CHECK(consult_strategy(rest_for_one, {"log"}).others
        == name_list{"log", "api"});
  CHECK(consult_strategy(notify, {"log"}).action == decision::verb::leave);
}

TEST_CASE("one_for_one decides without listing the siblings") {
  int list_count = 0;
  siblings children{[&list_count] { return siblings::list(++list_count); }};
  strategies{}.make(one_for_one, {})->on_exit({"a"}, children);
  CHECK(list_count == 0);
  strategies{}.make(one_for_all, {})->on_exit({"a"}, children);
  CHECK(list_count == 1);
}

TEST_CASE("restart_dependents follows chains and survives cycles") {
  arguments dependencies{
    {"api", {"cache"}}, {"cache", {"db"}}, {"gone", {"db"}}};
  CHECK(consult_strategy("restart_dependents", {"db"}, dependencies).others
        == name_list{"cache", "api"});
  CHECK(consult_strategy("restart_dependents", {"api"}, dependencies)
          .others.empty());
  dependencies["db"] = {"api"};
  CHECK(consult_strategy("restart_dependents", {"api"}, dependencies).others
        == name_list{"db", "cache"});
}

TEST_CASE("a circuit breaker opens at its threshold but not for a lost node") {
  auto delay = [](uint32_t failures, exit_kind kind) {
    return consult_strategy("circuit_breaker",
                            {.kind = kind, .failures = failures},
                            {{"failures", {"2"}}, {"cooldown", {"1min"}}})
      .delay;
  };
  CHECK(delay(1, exit_kind::failure) == 0s);
  CHECK(delay(2, exit_kind::failure) == 1min);
  CHECK(delay(2, exit_kind::lost) == 0s);
}

TEST_CASE(
  "strategies are found by any spelling and reject invalid parameters") {
  strategies registry;
  CHECK(registry.canonical("AllForOne") == one_for_all);
  CHECK_THROWS_WITH(registry.canonical("rest_for_on"),
                    Contains("'rest_for_one'"));
  CHECK_THROWS_WITH(registry.make(notify, {{"x", {"1"}}}),
                    Contains("takes none"));
  CHECK_THROWS_WITH(registry.make("circuit_breaker", {{"failures", {"0"}}}),
                    Contains("at least 1"));
  registry.add("Mine", [](argument_reader&) { return nullptr; });
  CHECK_THROWS_WITH(registry.make("mine", {}), Contains("returned nothing"));
}

TEST_CASE("constraints test labels and resources") {
  for (const auto* text :
       {"gpu", " zone ", "gpu==a100", "gpu == 2", "gpu >= 2", "gpu <= 2",
        "gpu < 2.5", "zone == 'eu 1'", "rack != 1", "cuda > 12", "tpu == 0",
        "disk > 9223372036854775806", "gpu in (h100, a100)", "gpu IN(2)",
        "zone in (x, 'eu 1')", "rack not in (1, 2)"}) {
    CAPTURE(text);
    CHECK(is_satisfied(text));
  }
  for (const auto* text :
       {"tpu", "rack", "gpu != a100", "gpu != 2", "gpu > 2", "gpu < 2",
        "cuda == 12.1", "zone > 0", "rack < 1", "gpu in (h100)",
        "gpu not in (a100, x)", "rack in (1)"}) {
    CAPTURE(text);
    CHECK_FALSE(is_satisfied(text));
  }
}

TEST_CASE("a malformed constraint is rejected") {
  for (const auto* text :
       {"", "== 1", "a = 1", "a ==", "a b", "!a", "a > x", "a > nan",
        "a >= 32GB", "a == 1 && b", "a == 'x", "a in", "a in b", "a in ()",
        "a in (b,)", "a in (b c)", "a in (b) c", "a not (b)"})
    CHECK_THROWS_WITH(policy::constraint::parse(text),
                      Contains("not a constraint"));
}

TEST_CASE("a quoted value of a constraint may contain any character") {
  check_property([] {
    auto value = *rc::gen::container<std::string>(
      generate_number<size_t>(0, 4), rc::gen::elementOf("a1 =<,'\n\r"s));
    auto parsed = policy::constraint::parse("key in (x, \"" + value + "\")");
    RC_ASSERT(parsed.values.size() == 2U);
    RC_ASSERT(parsed.values[1].text == value);
  });
}
