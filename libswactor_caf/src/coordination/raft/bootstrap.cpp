#include "coordination/raft/bootstrap.hpp"

#include "coordination/raft/encoded_state.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <format>
#include <span>

namespace swactor::coordination::raft {

bootstrap::bootstrap(context& ctx, raft_log& log, const peer_table& peers)
  : ctx_(ctx),
    log_(log),
    peers_(peers),
    bootstrap_voters_(ctx.settings.bootstrap_voters) {
  if (ctx_.settings.is_single_node)
    bootstrap_voters_ = {ctx_.self.address};
  std::ranges::sort(bootstrap_voters_);
  bootstrap_voters_.erase(std::ranges::unique(bootstrap_voters_).begin(),
                          bootstrap_voters_.end());
}

bool bootstrap::is_bootstrap_voter() const {
  return std::ranges::binary_search(bootstrap_voters_, ctx_.self.address);
}

void bootstrap::on_request(const peer& from, const bootstrap_request& request) {
  if (ctx_.cluster || !is_bootstrap_voter())
    return;
  if (request.is_ack) {
    if (request.initiator == ctx_.self.incarnation)
      acks_[from.disk] = true;
  } else if (!peers_.has_leader()) {
    initiator_ = from.node;
    if (std::exchange(persisted_disk_, ctx_.owner.disk) != ctx_.owner.disk)
      log_.request_rewrite();
  }
}

bool bootstrap::try_bootstrap(bool should_retry) {
  if (initiator_ && log_.is_durable()) {
    ctx_.send(initiator_->name,
              bootstrap_request{initiator_->incarnation, true});
    initiator_.reset();
  }
  if (bootstrap_voters_.empty()
      || bootstrap_voters_.front() != ctx_.self.address || peers_.has_leader()
      || std::ranges::any_of(bootstrap_voters_, [this](auto& voter) {
           return !get_pending_reason(voter).empty();
         }))
    return false;
  voter_list voters{{ctx_.self.name, ctx_.self.address, ctx_.owner.disk}};
  for (const auto& voter_address : std::span{bootstrap_voters_}.subspan(1)) {
    const auto& other = *peers_.find_peer(voter_address);
    auto [ack, is_new] = acks_.try_emplace(other.disk, false);
    if (ack->second)
      voters.push_back({other.node.name, voter_address, other.disk});
    else if (is_new || should_retry)
      ctx_.send(other.node.name,
                bootstrap_request{ctx_.self.incarnation, false});
  }
  if (voters.size() < bootstrap_voters_.size())
    return false;
  merged_state state{log_prefix{}};
  if (!ctx_.settings.is_single_node) {
    state.get_decoded_state().lease_grace_period = ctx_.timers.lease;
    ctx_.log(log_level::info, "bootstrapping cluster {}",
             quote(ctx_.settings.cluster_name));
  }
  ctx_.cluster = ctx_.owner.cluster =
    ctx_.generate_cluster_id(peers_.get_max_term());
  log_.start_cluster(
    {1, ctx_.cluster.timestamp_us, std::move(voters), state.encode_state()},
    state.get_decoded_state());
  return true;
}

std::string_view
bootstrap::get_pending_reason(const address& voter_address) const {
  if (voter_address == ctx_.self.address)
    return {};
  const auto* other = peers_.find_peer(voter_address);
  if (other == nullptr)
    return "not connected";
  if (other->cluster)
    return "already in a cluster";
  if (other->bootstrap_voters.empty())
    return "connected, but has sent no announcement";
  if (is_bootstrap_voter() && other->bootstrap_voters != bootstrap_voters_)
    return "lists other voters";
  return {};
}

std::string bootstrap::get_no_leader_reason() const {
  std::vector<std::string> pending;
  for (const auto& voter_address : bootstrap_voters_)
    if (auto reason = get_pending_reason(voter_address); !reason.empty())
      pending.push_back(
        std::format("{} ({})", to_string(voter_address), reason));
  if (pending.empty())
    return "the voters are bootstrapping the cluster";
  return std::format("waiting {} {}",
                     is_bootstrap_voter()
                       ? "to bootstrap or join the cluster with"
                       : "for the voters at",
                     util::join(pending));
}

void check_sole_voter(const context& ctx, const raft_log& log) {
  const auto& voters = log.get_voters();
  if (voters.size() != 1 || !contains_disk(voters, ctx.owner.disk))
    throw util::error_exception{
      errc::storage,
      "the data directory belongs to a cluster with other voters: "
      "restore the [cluster] table"};
}

bool can_bootstrap_second_cluster(const std::vector<address>& bootstrap_voters,
                                  const voter_list& voters) {
  size_t unlisted_count = std::ranges::count_if(voters, [&](auto& voter) {
    return !std::ranges::contains(bootstrap_voters, voter.address);
  });
  return unlisted_count > 0 && unlisted_count * 2 >= voters.size();
}

} // namespace swactor::coordination::raft
