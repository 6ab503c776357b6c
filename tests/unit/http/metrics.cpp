// The parts of the HTTP module that need no node.

#include "http/metrics.hpp"
#include "http/status_cache.hpp"
#include "json/conversions.hpp"

#include <catch2/catch.hpp>

#include <atomic>
#include <semaphore>

using namespace swactor;
using Catch::Contains;

namespace {

child_status make_child(std::string name, std::string supervisor,
                        std::string type, bool is_added = false) {
  child_status result;
  result.name = std::move(name);
  result.supervisor = std::move(supervisor);
  result.type = std::move(type);
  result.state = child_state::running;
  result.added = is_added;
  return result;
}

struct metrics_fixture {
  metrics_fixture() {
    children = {make_child("app", "", "supervisor"),
                make_child("db", "app", "echo")};
  }

  std::string scrape_metrics() {
    return metrics.render({}, status, {}, events);
  }

  http::metrics_renderer metrics{"a", "test"};
  http::event_summary events;
  cluster_status status;
  std::vector<child_status>& children = status.trees.children;
};

} // namespace

TEST_CASE_METHOD(metrics_fixture,
                 "a stall and the counts of drops are exported") {
  node_health health{.leader = "a",
                     .is_current = true,
                     .has_lease = true,
                     .problem = "the registry has stalled",
                     .is_stalled = true,
                     .dropped_log_lines = 7};
  CHECK(http::get_unready_reason(health) == health.problem);
  CHECK_THAT(
    metrics.render(health, status, {}, events, {.ref_drops = {.timeout = 3}}),
    Catch::Contains("swactor_log_dropped_total 7")
      && Catch::Contains("dropped_total{cause=\"timeout\"} 3"));
}

TEST_CASE("texts that are not UTF-8 stay distinct in JSON") {
  json::value document{{"a\xFE", {"\xC3", 1}}, {"a\xFF", "\xC2\x9B"}};
  CHECK(json::format_line(document)
        == R"({"a\\xfe":["\\xc3",1],"a\\xff":"\u009b"})"
           "\n");
}

TEST_CASE_METHOD(metrics_fixture, "the restart counter never decreases") {
  auto scrape_restart_total = [this](uint32_t restarts,
                                     std::string problem = {}) {
    children[1].restarts = restarts;
    status.problem = std::move(problem);
    auto page = scrape_metrics();
    std::string_view key = R"(restarts_total{child="db",supervisor="app"} )";
    return std::stoi(page.substr(page.find(key) + key.size()));
  };
  CHECK(scrape_restart_total(3) == 3);
  CHECK(scrape_restart_total(2, "there is no leader") == 3);
  CHECK(scrape_restart_total(3) == 3);
  CHECK(scrape_restart_total(0) == 3);
  CHECK(scrape_restart_total(1) == 4);
}

TEST_CASE_METHOD(metrics_fixture,
                 "the descendants of an added supervisor count as added") {
  auto before = scrape_metrics();
  children.push_back(make_child("job", "app", "supervisor", true));
  children.push_back(make_child("step", "job", "echo"));
  auto after = scrape_metrics();
  CHECK(std::ranges::count(after, '\n') == std::ranges::count(before, '\n'));
  CHECK_THAT(after, Contains(R"(n{state="running",supervisor="app"} 3)"));
}

TEST_CASE_METHOD(metrics_fixture,
                 "events that were missed are counted as lost") {
  events.add_events({{1, 0, {.kind = event_kind::failed}},
                     {2, 0, {.kind = event_kind::lagged, .lost = 5}}});
  events.add_events({{5, 0, {.kind = event_kind::failed}},
                     {6, 0, {.generation = generation{1}}}});
  CHECK_THAT(scrape_metrics(), Contains(R"(events_total{kind="failed"} 2)")
                                 && Contains("\nswactor_events_lost_total 7"));
}

TEST_CASE("first starts do not evict a failure from the timeline") {
  http::event_summary events;
  events.add_events({{1, 0, {.kind = event_kind::failed}}});
  while (events.last_serial < 1000)
    events.add_events(
      {{events.last_serial + 1, 0, {.generation = generation{1}}}});
  CHECK(events.timeline.size()
        == 1 + http::event_summary::max_first_start_count);
  CHECK(events.timeline.front().what.kind == event_kind::failed);
  CHECK(events.timeline.back().serial == 1000);
}

TEST_CASE("a blocked status fetch runs once, and requests time out") {
  std::binary_semaphore fetch_gate{0};
  std::atomic<int> fetch_count = 0;
  http::status_cache cache{[&] {
    if (++fetch_count == 1)
      fetch_gate.acquire();
    return cluster_status{"a", {}, {}, {}, {}};
  }};
  for (int i = 0; i < 100; ++i)
    CHECK(cache.get_snapshot().status->problem
          == "the leader has not answered yet");
  CHECK(fetch_count <= 1);
  fetch_gate.release();
  while (cache.get_snapshot().status->leader != "a")
    std::this_thread::yield();
}

TEST_CASE("a timestamp is UTC, truncated to milliseconds") {
  CHECK(json::format_timestamp(0) == "1970-01-01T00:00:00.000Z");
  CHECK(json::format_timestamp(1'799'070'009'007'999)
        == "2027-01-04T13:40:09.007Z");
}
