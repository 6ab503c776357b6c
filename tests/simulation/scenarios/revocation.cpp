#include "simulation/scenarios/scenario.hpp"
#include "util/error.hpp"

#include <format>

using namespace swactor;
using namespace swactor::sim;

namespace {

/// A cluster in which the node with index N has the key `get_key(N)`.
struct tls_scenario : scenario {
  explicit tls_scenario(size_t voter_count, size_t other_count = 0)
    : scenario(voter_count, other_count) {
    bootstrap();
    for (auto& node : nodes)
      report_key(node, get_key(node.index));
  }

  static std::string get_key(size_t index) {
    return std::format("{:064x}", index);
  }

  void report_key(simulated_node& node, const std::string& fingerprint) {
    node.process->registry.machine.report_key(fingerprint);
    REQUIRE(execute_command(node, protocol::sync_request{}).has_value());
  }

  util::error revoke_key(const std::string& fingerprint) {
    return execute_command(find_leader()->node,
                           protocol::revoke_request{fingerprint})
      .error_or({});
  }
};

} // namespace

TEST_CASE("a revocation that would cost the majority is refused") {
  tls_scenario cluster{3, 1};
  CHECK(cluster.revoke_key("xyz").code == errc::invalid_argument);
  CHECK_FALSE(cluster.revoke_key(cluster.get_key(0)));
  CHECK_FALSE(cluster.revoke_key(cluster.get_key(0)));
  CHECK_FALSE(cluster.revoke_key(cluster.get_key(3)));
  CHECK_THAT(cluster.revoke_key(cluster.get_key(1)).message,
             Catch::Contains("would leave 1 of 3 voting nodes"));
  cluster.report_key(cluster.nodes[1], cluster.get_key(9));
  CHECK_FALSE(cluster.revoke_key(cluster.get_key(1)));
}

TEST_CASE("a key that all voters share cannot be revoked") {
  tls_scenario cluster{3};
  for (auto& node : cluster.nodes)
    cluster.report_key(node, cluster.get_key(7));
  CHECK(cluster.revoke_key(cluster.get_key(7)).code == errc::refused);
}

TEST_CASE("a cluster without TLS refuses a revocation") {
  scenario cluster{1};
  cluster.bootstrap();
  CHECK_THAT(cluster
               .execute_command(cluster.nodes[0],
                                protocol::revoke_request{std::string(64, 'a')})
               .error_or({})
               .message,
             Catch::Contains("no [tls] table"));
}
