#include "coordination/raft/peer_table.hpp"

#include "coordination/coordinator.hpp"
#include "util/strings.hpp"

#include <format>

namespace swactor::coordination::raft {

void peer_table::add_peer(const member& node) {
  peers_[node.name] = {node, {}, {}, {}, ctx_.now};
  if (node.name == leader_.name && node.incarnation != leader_.incarnation)
    leader_.has_stepped_down = true;
}

void peer_table::remove_peer(const std::string& name) {
  peers_.erase(name);
}

const peer* peer_table::observe_sender(const std::string& from,
                                       const envelope& incoming) {
  auto iter = peers_.find(from);
  if (iter == peers_.end() || iter->second.node.incarnation != incoming.sender)
    return nullptr;
  auto& sender = iter->second;
  sender.disk = incoming.from;
  sender.cluster = incoming.cluster;
  sender.last_contact = ctx_.now;
  if (const auto* status = std::get_if<announcement>(&incoming.body))
    sender.bootstrap_voters = status->bootstrap_voters;
  return &sender;
}

void peer_table::observe_announcement(const member& from,
                                      const announcement& status) {
  auto is_current =
    status.leader_term > leader_.term
    || (status.leader_term == leader_.term && !leader_.has_stepped_down);
  if (status.leader_term != 0 && is_current
      && (status.is_leader || from.name == leader_.name))
    leader_ = {from.name, from.incarnation, status.leader_term, ctx_.now,
               !status.is_leader};
  max_term_ = std::max(max_term_, leader_.term);
  if (status.is_leader
        ? is_current
        : !status.voters.empty() && status.voters_index > voters_index_
            && !has_leader()) {
    voters_ = status.voters;
    voters_index_ = status.voters_index;
  }
}

void peer_table::reset_cluster() {
  leader_ = {};
  voters_.clear();
  voters_index_ = 0;
}

const peer* peer_table::find_peer(const std::string& name) const {
  auto iter = peers_.find(name);
  return iter == peers_.end() ? nullptr : &iter->second;
}

const peer* peer_table::find_peer(const address& peer_address) const {
  for (const auto& [name, entry] : peers_)
    if (entry.node.address == peer_address)
      return &entry;
  return nullptr;
}

bool peer_table::has_leader_within(duration timeout) const {
  if (leader_.name.empty() || leader_.has_stepped_down)
    return false;
  return leader_.name == ctx_.self.name
         || (peers_.contains(leader_.name)
             && ctx_.now - leader_.last_contact < timeout);
}

bool peer_table::has_replaced_disk(const voter_id& voter) const {
  if (voter.name == ctx_.self.name)
    return voter.disk != ctx_.owner.disk;
  const auto* entry = find_peer(voter.name);
  return entry != nullptr && entry->disk != disk_id{}
         && entry->disk != voter.disk;
}

bool peer_table::is_reachable(const voter_id& voter) const {
  return (voter.name == ctx_.self.name || peers_.contains(voter.name))
         && !has_replaced_disk(voter);
}

bool peer_table::is_active(const voter_id& voter) const {
  return is_reachable(voter)
         && (voter.name == ctx_.self.name
             || ctx_.now - find_peer(voter.name)->last_contact
                  < ctx_.timers.get_max_election_timeout());
}

bool peer_table::has_active_majority() const {
  return has_majority(
    voters_, [this](const voter_id& voter) { return is_active(voter); });
}

std::string peer_table::get_no_leader_reason() const {
  std::vector<std::string> missing;
  for (const auto& voter : voters_)
    if (!is_active(voter))
      missing.push_back(std::format("{} ({})", voter.name,
                                    has_replaced_disk(voter)
                                      ? "its disk was wiped"
                                      : to_string(voter.address)));
  if (missing.empty())
    return "the voters are electing a leader";
  if (has_active_majority())
    return std::format("no contact with a leader, or with the voters {}",
                       util::join(missing));
  return std::format("no majority of the {} voters: missing {}", voters_.size(),
                     util::join(missing));
}

} // namespace swactor::coordination::raft
