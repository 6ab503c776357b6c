#include "simulation/scenarios/scenario.hpp"

using namespace swactor;
using namespace swactor::sim;

namespace {

protocol::claim_request make_claim(uint64_t actor_id) {
  return {.name = "lock", .endpoint = {actor_id, {}}};
}

} // namespace

TEST_CASE(
  "of three nodes that claim one name one wins and two learn the holder") {
  scenario cluster{3, 0, GENERATE(range<uint64_t>(1, 6))};
  cluster.bootstrap();
  std::vector<scenario::pending_result<protocol::claim_request>> responses;
  responses.reserve(cluster.nodes.size());
  for (auto& node : cluster.nodes)
    responses.push_back(cluster.send_command(node, make_claim(7)));
  cluster.wait_for_convergence();
  REQUIRE(cluster.name_invariants.granted_claims.size() == 1);
  const auto& winner =
    cluster.name_invariants.granted_claims.front().holder->node;
  for (const auto& node : cluster.nodes) {
    auto result = cluster.wait_for_result(responses[node.index]);
    CHECK(result.error_or({}).code
          == (&node == &winner ? errc::none : errc::name_taken));
    if (result)
      CHECK(result->node == winner.name);
    else
      CHECK_THAT(result.error().message, Catch::Contains(quote(winner.name)));
  }
}

TEST_CASE("a delayed release leaves the name with its next holder") {
  scenario cluster{3};
  cluster.bootstrap();
  auto& first = cluster.get_follower();
  auto& second = cluster.find_leader()->node;
  REQUIRE(cluster.execute_command(first, make_claim(1)).has_value());
  first.blocked_destinations.set(second.index);
  cluster.name_invariants.release_claim(
    cluster.name_invariants.granted_claims.front());
  REQUIRE(cluster.execute_command(second, protocol::release_request{"lock"})
            .has_value());
  auto granted = cluster.execute_command(second, make_claim(2));
  REQUIRE(granted.has_value());
  cluster.heal_partitions();
  // The response is ordered after the release, which is retransmitted.
  REQUIRE(cluster.execute_command(first, protocol::sync_request{}).has_value());
  for (const auto& node : cluster.nodes)
    CHECK(scenario::get_replica_status(node, "lock").token
          == granted.value().token);
}

TEST_CASE(
  "a consistent lookup finds a claim that the local lookup still misses") {
  scenario cluster{3, 1};
  cluster.bootstrap();
  auto& leader_node = cluster.find_leader()->node;
  auto& lagging = cluster.nodes[3];
  leader_node.blocked_destinations.set(lagging.index);
  REQUIRE(cluster.execute_command(leader_node, make_claim(1)).has_value());
  cluster.heal_partitions();
  CHECK(lagging.process->registry.machine.find_name("lock") == nullptr);
  REQUIRE(
    cluster.execute_command(lagging, protocol::sync_request{}).has_value());
  CHECK(scenario::get_replica_status(lagging, "lock").node == leader_node.name);
}

TEST_CASE("the names of a lost node are released when its lease ends") {
  scenario cluster{3};
  cluster.bootstrap();
  auto& holder = cluster.get_follower();
  REQUIRE(cluster.execute_command(holder, make_claim(1)).has_value());
  holder.process->crash();
  auto deadline = cluster.now()
                  + cluster.timers.add_clock_drift(cluster.timers.lease)
                  + cluster.timers.get_tick_interval() * 2;
  cluster.wait_until(
    [&] { return !cluster.find_leader()->registry.machine.find_name("lock"); });
  CHECK(cluster.now() <= deadline);
  cluster.wait_for_convergence();
}
