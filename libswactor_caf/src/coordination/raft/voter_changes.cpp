#include "coordination/raft/voter_changes.hpp"

#include "coordination/coordinator.hpp"
#include "coordination/raft/bootstrap.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <format>
#include <ranges>

namespace swactor::coordination::raft {

void voter_changes::add_voter(const std::string& name,
                              coordinator::callback on_done) {
  const auto* connected = peers_.find_peer(name);
  const auto* old_voter = find_voter(log_.get_voters(), name);
  if (name == ctx_.self.name && old_voter != nullptr)
    start_change(name, *old_voter, std::move(on_done));
  else if (connected != nullptr && connected->cluster == ctx_.cluster)
    start_change(name, voter_id{name, connected->node.address, connected->disk},
                 std::move(on_done));
  else
    on_done(
      util::error{errc::unreachable,
                  "the leader has no link to a node named {}: start it first",
                  quote(name)});
}

void voter_changes::remove_voter(const std::string& name,
                                 coordinator::callback on_done) {
  start_change(name, std::nullopt, std::move(on_done));
}

void voter_changes::start_change(const std::string& name,
                                 std::optional<voter_id> new_voter,
                                 coordinator::callback on_done) {
  auto result = validate_change(name, new_voter.has_value());
  if (result)
    result = check_bootstrap_risk(name, new_voter);
  if (!result)
    return on_done(result.error());
  raft_.get_replicator().set_learner(new_voter);
  pending_ = pending_change{name, std::move(new_voter), std::move(on_done),
                            ctx_.now + ctx_.timers.lease * timeout_lease_count,
                            log_.get_commit_index()};
}

std::expected<void, util::error>
voter_changes::validate_change(const std::string& name,
                               bool is_addition) const {
  if (pending_)
    return std::unexpected{util::error{
      errc::refused,
      "voter {} is being changed: retry after that change has completed",
      quote(pending_->name)}};
  auto remaining = get_voters_without(name);
  if (is_addition && remaining.size() >= max_voters)
    return std::unexpected{util::error{
      errc::refused, "a cluster has at most {} voters: remove one first",
      max_voters}};
  if (is_addition)
    return {};
  if (remaining.size() == log_.get_voters().size())
    return std::unexpected{
      util::error{errc::invalid_argument, "{} is not a voter", quote(name)}};
  if (remaining.empty())
    return std::unexpected{
      util::error{errc::refused, "{} is the only voter", quote(name)}};
  if (!has_majority(remaining, [this](const voter_id& voter) {
        return peers_.is_reachable(voter);
      }))
    return std::unexpected{util::error{errc::refused,
                                       "cannot remove voter {}: no majority of "
                                       "the remaining voters is reachable",
                                       quote(name)}};
  return {};
}

std::expected<void, util::error> voter_changes::check_bootstrap_risk(
  const std::string& name, const std::optional<voter_id>& new_voter) const {
  // Replacing a disk changes no address, and so adds no risk.
  if (const auto* old_voter = find_voter(log_.get_voters(), name);
      old_voter != nullptr && new_voter
      && old_voter->address == new_voter->address)
    return {};
  auto new_voters = get_voters_without(name);
  if (new_voter)
    new_voters.push_back(*new_voter);
  std::vector<peer> members{
    {ctx_.self, {}, {}, ctx_.settings.bootstrap_voters, {}}};
  std::ranges::sort(members.front().bootstrap_voters);
  members.append_range(peers_.get_peers() | std::views::values);
  std::vector<std::string> names;
  for (const auto& entry : members) {
    // A bootstrap needs the same list on every node that is in it.
    auto blocks_bootstrap = [&entry](const peer& other) {
      return std::ranges::contains(entry.bootstrap_voters, other.node.address)
             && !other.bootstrap_voters.empty()
             && other.bootstrap_voters != entry.bootstrap_voters;
    };
    if (std::ranges::contains(entry.bootstrap_voters, entry.node.address)
        && can_bootstrap_second_cluster(entry.bootstrap_voters, new_voters)
        && std::ranges::none_of(members, blocks_bootstrap))
      names.push_back(quote(entry.node.name));
  }
  if (names.empty())
    return {};
  return std::unexpected{util::error{
    errc::refused,
    "after this change, cluster.voters in the config of {} would "
    "bootstrap a second cluster on an empty disk: set it to the "
    "one, three or five voters that the cluster will have, restart "
    "each such node, and run this command again. Change cluster.voters "
    "on the other nodes only after it has succeeded",
    util::join(names)}};
}

void voter_changes::update_addresses() {
  if (pending_ || log_.has_uncommitted_voter_change())
    return;
  auto get_address = [this](const voter_id& voter) -> const address& {
    if (voter.disk == ctx_.owner.disk)
      return ctx_.self.address;
    const auto* connected = peers_.find_peer(voter.name);
    return connected != nullptr && connected->disk == voter.disk
             ? connected->node.address
             : voter.address;
  };
  if (std::ranges::all_of(log_.get_voters(), [&](const voter_id& voter) {
        return voter.address == get_address(voter);
      }))
    return;
  auto new_voters = log_.get_voters();
  for (auto& voter : new_voters)
    voter.address = get_address(voter);
  raft_.get_replicator().propose_voters(std::move(new_voters));
}

void voter_changes::advance() {
  if (!pending_)
    return;
  const auto& [name, new_voter, on_done, deadline, catch_up_index] = *pending_;
  const auto* old_voter = find_voter(log_.get_voters(), name);
  auto is_in_log = new_voter ? contains_disk(log_.get_voters(), new_voter->disk)
                             : old_voter == nullptr;
  auto is_catching_up =
    new_voter && !is_in_log
    && raft_.get_replicator().get_match_index(new_voter->disk) < catch_up_index;
  if (is_in_log && !log_.has_uncommitted_voter_change()) {
    ctx_.log(log_level::info, "{} is {} voter", name,
             new_voter ? "a" : "no longer a");
    finish_change({});
  } else if (ctx_.now >= deadline) {
    auto timeout = to_string(ctx_.timers.lease * timeout_lease_count);
    finish_change(is_catching_up
                    ? util::error{errc::timeout,
                                  "{} did not catch up with the log within {}",
                                  quote(name), timeout}
                    : util::error{errc::timeout,
                                  "the voter change for {} did not commit "
                                  "within {}, but may still commit",
                                  quote(name), timeout});
  } else if (!is_catching_up && !log_.has_uncommitted_voter_change()) {
    auto new_voters = get_voters_without(name);
    if (old_voter == nullptr)
      new_voters.push_back(*new_voter);
    raft_.get_replicator().propose_voters(std::move(new_voters));
  }
}

void voter_changes::abort_change() {
  if (pending_)
    std::exchange(pending_, {})
      ->on_done(util::error{errc::no_leader,
                            "the leader changed during the voter change: run "
                            "`swactorctl voters` to list the current voters"});
}

voter_list voter_changes::get_voters_without(const std::string& name) const {
  auto remaining = log_.get_voters();
  std::erase_if(remaining,
                [&name](const auto& voter) { return voter.name == name; });
  return remaining;
}

void voter_changes::finish_change(const util::error& result) {
  raft_.get_replicator().set_learner(std::nullopt);
  std::exchange(pending_, {})->on_done(result);
}

} // namespace swactor::coordination::raft
