#include "coordination/raft/cluster_membership.hpp"

#include "coordination/coordinator.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"

#include <boost/crc.hpp>

#include <format>

namespace swactor::coordination::raft {

namespace {

constexpr size_t max_identity_size = 1024;
constexpr size_t max_reported_clusters = 16;

uint32_t hash_voter(std::string_view name, const address& voter_address) {
  boost::crc_32_type hash;
  hash.process_bytes(name.data(), name.size());
  hash.process_byte(0);
  hash.process_bytes(voter_address.host.data(), voter_address.host.size());
  return hash.checksum() + voter_address.port;
}

} // namespace

std::optional<cluster_identity>
cluster_membership::parse_identity(std::string_view bytes) {
  if (bytes.empty())
    return cluster_identity{};
  if (bytes.size() > max_identity_size)
    return std::nullopt;
  try {
    return util::decode<cluster_identity>(bytes);
  } catch (const util::error_exception&) {
    return std::nullopt;
  }
}

cluster_identity cluster_membership::get_identity() const {
  cluster_identity identity{
    ctx_.cluster, ctx_.origins, peers_.has_leader(), {}};
  if (contains_disk(log_.get_voters(), ctx_.owner.disk))
    for (const auto& voter : log_.get_voters())
      identity.voter_hashes.push_back(hash_voter(voter.name, voter.address));
  return identity;
}

void cluster_membership::tick() {
  // Time during which this process was paused does not count against its peers.
  auto elapsed = std::min(ctx_.now - last_tick_.value_or(ctx_.now),
                          ctx_.timers.get_tick_interval() * 2);
  last_tick_ = ctx_.now;
  if (peers_.has_leader()) {
    time_without_leader_ = time_without_majority_ = time_without_voter_ = {};
  } else {
    time_without_leader_ += elapsed;
    time_without_voter_ += elapsed;
    time_without_majority_ = peers_.has_active_majority()
                               ? duration{}
                               : time_without_majority_ + elapsed;
  }
  if (!peers_.get_voters().empty())
    has_unlisted_voter_ =
      !std::ranges::all_of(peers_.get_voters(), [this](auto& voter) {
        return is_bootstrap_voter(voter.address);
      });
}

bool cluster_membership::observe_peer(const member& peer,
                                      const cluster_identity& identity,
                                      bool is_seed) {
  if (!identity.id || identity.origins.size() > recovery_history::max_origins)
    return false;
  if (identity.id == ctx_.cluster) {
    if (!identity.voter_hashes.empty())
      time_without_voter_ = {};
    return false;
  }
  if (should_join(identity, is_seed)) {
    has_unlisted_voter_ = !is_seed;
    return true;
  }
  if (ctx_.cluster && !std::ranges::contains(reported_clusters_, identity.id)) {
    if (reported_clusters_.size() == max_reported_clusters)
      reported_clusters_.pop_front();
    reported_clusters_.push_back(identity.id);
    ctx_.log(log_level::warning,
             "node {} at {} is in another cluster named {} (id {}, "
             "this node's is {}); the two exchange nothing",
             quote(peer.name), printable(to_string(peer.address)),
             quote(ctx_.settings.cluster_name), identity.id.timestamp_us,
             ctx_.cluster.timestamp_us);
  }
  return false;
}

bool cluster_membership::should_join(const cluster_identity& identity,
                                     bool is_seed) const {
  if (!ctx_.cluster)
    return lists_self_as_voter(identity)
           || (is_seed
               && (identity.has_leader || !identity.voter_hashes.empty()));
  if (is_unused_ && lists_self_as_voter(identity))
    return true;
  if (!identity.has_leader || peers_.has_leader()
      || time_without_leader_ < ctx_.timers.lease)
    return false;
  auto is_successor = std::ranges::contains(identity.origins, ctx_.cluster);
  if (!is_voter())
    return is_successor || is_seed;
  // Only a voter knows whether its recovery is blocked by the original cluster.
  return is_successor && !identity.voter_hashes.empty()
         && time_without_majority_ >= ctx_.timers.lease
         && !peers_.has_active_majority();
}

bool cluster_membership::is_cluster_lost() const {
  return ctx_.cluster && !ctx_.owner.cluster && !has_unlisted_voter_
         && time_without_voter_ >= ctx_.timers.lease
         && is_bootstrap_voter(ctx_.self.address);
}

void cluster_membership::reset_timers() {
  time_without_leader_ = time_without_majority_ = time_without_voter_ = {};
  is_unused_ = false;
}

bool cluster_membership::is_voter() const {
  // An announcement may list a new voter before that voter's log does.
  return ctx_.owner.cluster
         && (log_.get_voters().empty()
             || contains_disk(log_.get_voters(), ctx_.owner.disk)
             || contains_disk(peers_.get_voters(), ctx_.owner.disk));
}

bool cluster_membership::is_bootstrap_voter(
  const address& voter_address) const {
  return std::ranges::contains(ctx_.settings.bootstrap_voters, voter_address);
}

bool cluster_membership::lists_self_as_voter(
  const cluster_identity& identity) const {
  return std::ranges::contains(identity.voter_hashes,
                               hash_voter(ctx_.self.name, ctx_.self.address));
}

} // namespace swactor::coordination::raft
