#pragma once

#include "supervision/child_table.hpp"

#include <expected>
#include <random>

namespace swactor::supervision {

/// The response to an exit, after all limits have been applied.
struct restart_decision {
  decision::verb action = decision::verb::restart;
  /// For `give_up` and `escalate`.
  std::string reason{};
  /// For `restart`: the siblings that restart with the child.
  std::vector<child*> group{};
  /// For `restart`; absent for an immediate one.
  std::optional<duration> delay{};
};

/// Decides whether, when and with which siblings a child restarts. It updates
/// the counts and windows that the limits use, but starts and stops nothing.
class restart_policy {
public:
  /// `seed` initialises the generator of the backoff jitter.
  restart_policy(tree_effects& effects, child_table& table,
                 const strategies& registry, uint32_t seed)
    : effects_(effects), table_(table), strategies_(registry), rng_(seed) {}

  /// Creates the strategy that the spec of `supervisor` names.
  std::expected<void, util::error> create_strategy(child& supervisor);

  /// Decides on an exit that the supervisor did not request. The first rule
  /// that applies wins, and a `lost` exit skips rules 3 and 4:
  ///
  /// 1. the restart type needs no restart: `leave`;
  /// 2. the strategy does not choose `restart`: the strategy's choice;
  /// 3. a limit of the child is exceeded: `give_up`;
  /// 4. the intensity of the supervisor is exceeded: `escalate`;
  /// 5. `restart`, after the strategy's delay or else the backoff delay.
  restart_decision decide_restart(child& target, exit_kind kind,
                                  duration uptime, time_point now);

  /// Returns the siblings that restart with an evicted child.
  std::vector<child*> get_eviction_group(child& target, std::string_view reason,
                                         duration uptime, time_point now);

  /// Counts a failure of `root`, and returns the delay before a node's retry.
  static duration record_root_failure(child& root);

  const backoff& get_backoff(const child& target) const;

  /// Returns whether a limit depends on counts that must survive the leader.
  bool has_stored_counts(const child& target) const;

  /// Returns whether a start of `target` is stored, so that a new leader does
  /// not repeat it.
  bool needs_start_record(const child& target) const;

private:
  /// Asks the strategy of the supervisor. An invalid response escalates.
  restart_decision invoke_strategy(child& target, const child_exit& exit);

  /// Records a restart against the child's own limits, or returns the
  /// description of the limit that forbids the restart.
  std::expected<void, std::string> try_count_restart(child& target,
                                                     time_point now);

  tree_effects& effects_;
  child_table& table_;
  const strategies& strategies_;
  std::minstd_rand rng_;
};

} // namespace swactor::supervision
