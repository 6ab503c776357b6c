#include "coordination/etcd/status_reporter.hpp"

namespace swactor::coordination::etcd {

bool status_reporter::has_usable_leader() const {
  const auto& leader = ctx_.snapshot.leader;
  if (!leader || ctx_.is_snapshot_stale() || election_.get_load_error())
    return false;
  if (ctx_.is_self(leader->node))
    return election_.is_leader();
  return detector_.is_connected(leader->node)
         && !detector_.is_leader_suspected();
}

void status_reporter::report_changes() {
  std::string_view name;
  if (has_usable_leader())
    name = ctx_.snapshot.leader->node.name;
  if (name != leader_name_) {
    leader_name_ = name;
    ctx_.events.on_leader_changed(leader_name_);
  }
  auto text = describe_error();
  // The text after the colon changes with each member of etcd that is tried.
  auto summary = text.substr(0, text.find(':'));
  if (std::exchange(error_summary_, summary) == summary)
    return;
  if (text.empty())
    ctx_.log(log_level::info, "etcd is usable again");
  else
    ctx_.log(log_level::warning, "{}", text);
}

std::string status_reporter::describe_error() const {
  if (const auto& error = ctx_.read_error; error && ctx_.is_snapshot_stale())
    return (error.code == errc::refused ? "etcd cannot be used: "
                                        : "etcd is unreachable: ")
           + error.message;
  if (ctx_.change_error.code == errc::refused)
    return "etcd rejects writes: " + ctx_.change_error.message;
  if (ctx_.change_error.code == errc::storage)
    return describe_full_etcd(ctx_.change_error);
  if (const auto& error = election_.get_space_error())
    return error.message;
  if (registrar_.has_name_conflict())
    return registrar_.describe_name_conflict();
  if (const auto& error = election_.get_load_error())
    return std::format(
      "{}; restore etcd from a snapshot, or change etcd.prefix to start with "
      "an empty store and keep these keys",
      error.message);
  return {};
}

std::string status_reporter::describe_missing_leader() const {
  if (auto text = describe_error(); !text.empty())
    return text;
  if (ctx_.is_snapshot_stale())
    return "etcd has not responded yet";
  if (const auto& leader = ctx_.snapshot.leader;
      leader && !ctx_.is_self(leader->node))
    return std::format("node {} leads according to etcd, but is unreachable",
                       quote(leader->node.name));
  return "an election is in progress";
}

} // namespace swactor::coordination::etcd
