#include "node/recovery.hpp"

#include "net/tcp_socket.hpp"
#include "node/client.hpp"
#include "node/voter_recovery.hpp"
#include "util/error.hpp"

#include <format>
#include <set>

namespace swactor::node_impl {

namespace {

/// Describes why the node at `voter_address` may have a leader. Returns "" if
/// the node has no leader or accepts no TCP connection.
std::string probe_for_leader(caf::actor_system& system,
                             const address& voter_address, duration timeout) {
  try {
    net::tcp_socket::connect(voter_address, timeout);
  } catch (const util::error_exception&) {
    return {};
  }
  util::error failure;
  try {
    // The node waits for one election before it responds with `no_leader`.
    failure = client{system, voter_address, timeout}
                .execute(protocol::sync_request{}, 2 * timeout)
                .error_or({});
  } catch (const util::error_exception& cause) {
    failure = cause.get_error();
  }
  if (failure.code == errc::no_leader)
    return {};
  return failure ? std::format("may have a leader ({})", failure.message)
                 : "reports a leader";
}

} // namespace

std::string recover_cluster(caf::actor_system& system,
                            const node_config& config,
                            const std::vector<address>& skipped_voters) {
  auto check_voters = [&](const std::vector<address>& stored_voters) {
    auto timeout = std::max<duration>(config.cluster->lease_length(),
                                      std::chrono::seconds{3});
    std::set voters{std::from_range, stored_voters};
    voters.insert_range(config.cluster->voters);
    voters.erase(config.public_address());
    for (const auto& skipped : std::set{std::from_range, skipped_voters})
      if (voters.erase(skipped) == 0)
        throw util::error_exception{
          errc::invalid_argument,
          "--skip-voter {} is not a voter that --recover would ask; write the "
          "address as in cluster.voters or in the error of --recover",
          to_string(skipped)};
    for (const auto& voter : voters)
      if (auto reason = probe_for_leader(system, voter, timeout);
          !reason.empty())
        throw util::error_exception{
          errc::refused,
          "--recover is refused, and nothing has changed: "
          "the voter at {0} {1}. If it is of this cluster, start "
          "this node without --recover, or stop that voter if it "
          "is unresponsive. If another cluster or program now has that "
          "address, add --skip-voter {0}",
          to_string(voter), reason};
  };
  return recover_voter_log(config, check_voters);
}

} // namespace swactor::node_impl
