#include "coordination/raft/stored_log.hpp"

#include "coordination/raft/encoded_state.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/overloaded.hpp"

#include <format>

namespace swactor::coordination::raft {

namespace {

void replay_record(stored_log& stored, record decoded) {
  auto& [base, entries] = stored.content;
  std::visit(
    util::overloaded{
      [&](identity_record& owner) { stored.owner = std::move(owner); },
      [&](hard_state& state) { stored.term_and_vote = state; },
      [&](recovery_history& history) {
        stored.origins = std::move(history.origins);
      },
      [&](snapshot& replacement) {
        // No later index may overflow.
        if (replacement.index > 2 * max_term_or_index)
          throw util::error_exception{errc::storage,
                                      "snapshot index {} exceeds {}",
                                      replacement.index, 2 * max_term_or_index};
        if (replacement.index != 0)
          stored.snapshot_state = read_replicated_state(replacement.state);
        base = std::make_shared<snapshot>(std::move(replacement));
        entries.clear();
      },
      [&](indexed_entry& indexed) {
        if (indexed.index <= base->index
            || indexed.index - base->index > entries.size() + 1)
          throw util::error_exception{
            errc::storage,
            "entry {} is out of order: expected an index from {} to {}",
            indexed.index, base->index + 1, base->index + entries.size() + 1};
        if (!is_valid_command(indexed.entry.command))
          throw util::error_exception{
            errc::storage, "entry {} has a malformed command", indexed.index};
        entries.resize(indexed.index - base->index - 1);
        entries.push_back(
          std::make_shared<log_entry>(std::move(indexed.entry)));
      },
    },
    decoded);
}

void check_owner_name(std::string_view kind, const std::string& stored,
                      const std::string& expected) {
  if (stored != expected)
    throw util::error_exception{
      errc::storage,
      "the data directory belongs to {} {}, not to {}: "
      "correct the name, or set another data_dir",
      kind, quote(stored), quote(expected)};
}

} // namespace

stored_log read_stored_log(std::vector<std::string> records,
                           const std::string& cluster_name,
                           const std::string& node_name) {
  stored_log stored;
  try {
    for (auto& bytes : records) {
      auto decoded = util::decode<record>(bytes);
      if (std::holds_alternative<identity_record>(decoded)
          == stored.owner.has_value())
        throw util::error_exception{
          errc::storage, "expected exactly one identity record, at index 0"};
      if (!std::holds_alternative<snapshot>(decoded))
        stored.appended_bytes += bytes.size();
      std::string{}.swap(bytes);
      replay_record(stored, std::move(decoded));
    }
  } catch (const util::error_exception& error) {
    throw util::error_exception{errc::storage, "cannot read voter.log: {}",
                                error.what()};
  }
  if (stored.owner) {
    check_owner_name("cluster", stored.owner->cluster_name, cluster_name);
    check_owner_name("node", stored.owner->node_name, node_name);
  }
  return stored;
}

std::optional<disk_write> force_new_cluster(const stored_log& stored,
                                            const recovery_settings& settings) {
  const auto& [base, entries] = stored.content;
  if (!stored.owner || base->index == 0)
    throw util::error_exception{errc::storage,
                                "there is nothing to recover: run --recover on "
                                "a voter that still has its data directory"};
  auto owner = *stored.owner;
  if (!stored.origins.empty() && entries.empty()
      && stored.term_and_vote == hard_state{owner.cluster.timestamp_us, {}})
    return std::nullopt;
  // Entries that are not known to be committed may have been acknowledged.
  merged_state state{stored.content};
  auto& [leases, lease_grace_period] = state.get_decoded_state();
  lease_grace_period = std::max(lease_grace_period, settings.lease);
  for (const auto& [name, active] : std::exchange(leases, {}))
    lease_grace_period = std::max(lease_grace_period, active.lease.length);
  auto origins = stored.origins;
  if (origins.size() >= recovery_history::max_origins)
    origins.erase(origins.begin());
  origins.push_back(owner.cluster);
  // The new id exceeds all terms and lease ids of the old cluster.
  auto index = base->index + entries.size() + 1;
  auto term = std::max({settings.wall_time_us, stored.term_and_vote.term + 1,
                        owner.cluster.timestamp_us + index});
  owner.cluster = {term, settings.nonce};
  auto change = make_log_replacement(
    owner, origins, {term, {}},
    {std::make_shared<snapshot>(
      index, term,
      voter_list{{owner.node_name, settings.own_address, owner.disk}},
      state.encode_state())});
  change.keeps_backup = true;
  return change;
}

} // namespace swactor::coordination::raft
