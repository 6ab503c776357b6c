#include "simulation/engine/random_scenario.hpp"

#include <catch2/catch.hpp>

#include <sstream>

using namespace swactor;

namespace {

std::string get_trace(uint64_t seed) {
  sim::event_count_map counts;
  std::ostringstream trace;
  sim::run_seed(seed, counts, &trace);
  return trace.str();
}

} // namespace

TEST_CASE("the same seed gives the same trace") {
  auto seed = GENERATE(range<uint64_t>(1, 21));
  auto first = get_trace(seed);
  CHECK(get_trace(seed + 1) != first);
  CHECK(get_trace(seed) == first);
}

TEST_CASE("tracing changes nothing in a run") {
  sim::event_count_map untraced;
  sim::event_count_map traced;
  std::ostringstream trace;
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    sim::run_seed(seed, untraced);
    sim::run_seed(seed, traced, &trace);
  }
  CHECK(untraced == traced);
}

TEST_CASE("the simulated faults reach the rare branches") {
  sim::event_count_map counts;
  for (uint64_t seed = 1; seed <= 300; ++seed)
    sim::run_seed(seed, counts);
  for (const auto* description :
       {"crash with an unsynced write", "disk wiped", "voters changed",
        "log replaced", "eager child runs twice", "event: stuck",
        "process killed by its lease timer", "left cleanly", "part stalled",
        "actor ended", "renewals suspended", "grown from one voter",
        "wiped node lists only itself", "elected in a second cluster",
        "recovered", "recovered beside a majority", "log kept as a backup",
        "log restored from a backup"}) {
    INFO(description);
    CHECK(counts[description] > 0);
  }
}
