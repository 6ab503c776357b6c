#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/raft/peer_table.hpp"
#include "coordination/raft/raft_node.hpp"
#include "util/error.hpp"

#include <expected>

namespace swactor::coordination::raft {

/// Executes an operator's membership changes on the leader, one at a time.
/// Replacing a voter takes three steps: catch up the new disk as a learner,
/// remove the old disk, and add the new disk.
class voter_changes {
public:
  static constexpr size_t max_voters = 7;

  /// The timeout of a change, in lease lengths.
  static constexpr int timeout_lease_count = 4;

  voter_changes(context& ctx, raft_node& raft, const raft_log& log,
                const peer_table& peers)
    : ctx_(ctx), raft_(raft), log_(log), peers_(peers) {}

  void add_voter(const std::string& name, coordinator::callback on_done);

  void remove_voter(const std::string& name, coordinator::callback on_done);

  void advance();

  /// Proposes the new address of each voter that has reconnected from another
  /// address.
  void update_addresses();

  /// Fails the pending change, because this node has stepped down.
  void abort_change();

private:
  struct pending_change {
    std::string name;
    /// The voter named `name` after the change. Empty for a removal.
    std::optional<voter_id> new_voter;
    coordinator::callback on_done;
    time_point deadline;
    /// The match index that `new_voter` must reach as a learner.
    log_index catch_up_index = 0;
  };

  void start_change(const std::string& name, std::optional<voter_id> new_voter,
                    coordinator::callback on_done);
  std::expected<void, util::error> validate_change(const std::string& name,
                                                   bool is_addition) const;
  std::expected<void, util::error>
  check_bootstrap_risk(const std::string& name,
                       const std::optional<voter_id>& new_voter) const;
  voter_list get_voters_without(const std::string& name) const;
  void finish_change(const util::error& result);

  context& ctx_;
  raft_node& raft_;
  const raft_log& log_;
  const peer_table& peers_;
  std::optional<pending_change> pending_;
};

} // namespace swactor::coordination::raft
