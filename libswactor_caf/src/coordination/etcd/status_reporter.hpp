#pragma once

#include "coordination/etcd/leader_election.hpp"
#include "coordination/etcd/node_registrar.hpp"

namespace swactor::coordination::etcd {

/// Derives the usable leader and the most important error from the other parts
/// of the coordinator, and reports changes of either to the observer.
class status_reporter {
public:
  status_reporter(context& ctx, const failure_detector& detector,
                  const node_registrar& registrar,
                  const leader_election& election)
    : ctx_(ctx),
      detector_(detector),
      registrar_(registrar),
      election_(election) {}

  void report_changes();

  /// Returns the leader that was last reported, or an empty string.
  const std::string& get_leader_name() const {
    return leader_name_;
  }

  /// Returns the error that impedes this node, or an empty string.
  std::string describe_error() const;

  /// Returns the reason for an empty `get_leader_name()`.
  std::string describe_missing_leader() const;

private:
  bool has_usable_leader() const;

  context& ctx_;
  const failure_detector& detector_;
  const node_registrar& registrar_;
  const leader_election& election_;
  std::string leader_name_;
  /// The last logged error, up to its first colon.
  std::string error_summary_;
};

} // namespace swactor::coordination::etcd
