#include "simulation/engine/simulated_cluster.hpp"

#include <ranges>

namespace swactor::sim {

namespace {

coordination::raft::cluster_id get_cluster_id(const node_process& process) {
  return coordination::raft::cluster_membership::parse_identity(
           process.coordinator.get_cluster_identity())
    .value_or(coordination::raft::cluster_identity{})
    .id;
}

} // namespace

coordination::raft::stored_log read_disk(const simulated_cluster& cluster,
                                         const simulated_node& node) {
  return coordination::raft::read_stored_log(
    node.disk, cluster.settings.cluster_name, node.name);
}

coordination::raft::identity_record
get_owner(const coordination::raft::stored_log& log) {
  return log.owner.value_or(coordination::raft::identity_record{});
}

coordination::raft::voter_list
get_voters(const coordination::raft::stored_log& log) {
  for (const auto& entry : std::views::reverse(log.content.entries))
    if (!entry->voters.empty())
      return entry->voters;
  return log.content.base->voters;
}

std::pair<coordination::raft::term_number, coordination::raft::log_index>
get_last_position(const coordination::raft::stored_log& log) {
  const auto& [base, entries] = log.content;
  return {entries.empty() ? base->term : entries.back()->term,
          base->index + entries.size()};
}

bool cluster_checker::accept_leader(const node_process& leader) {
  auto id = get_cluster_id(leader);
  if (!main_cluster_)
    main_cluster_ = id;
  return id == main_cluster_;
}

void cluster_checker::check_discarded_log(const node_process& process) const {
  auto log = read_disk(cluster_, process.node);
  if (auto owner = get_owner(log);
      owner.cluster == main_cluster_
      && coordination::raft::contains_disk(get_voters(log), owner.disk))
    throw violation{"single cluster",
                    "the voter {} leaves its cluster for another",
                    process.get_name()};
}

void cluster_checker::expect_catch_up(const simulated_node& node) {
  lagging_node_ = &node;
  expected_index_ =
    get_last_position(read_disk(cluster_, cluster_.find_leader()->node)).second;
}

std::optional<violation> cluster_checker::find_violation() const {
  for (const auto& node : cluster_.nodes)
    if (node.process != nullptr
        && get_cluster_id(*node.process) != main_cluster_)
      return violation{"single cluster", "{} is not in the cluster", node.name};
  if (lagging_node_ != nullptr
      && get_last_position(read_disk(cluster_, *lagging_node_)).second
           < expected_index_)
    return violation{"catch-up", "{} still has a shortened log",
                     lagging_node_->name};
  return std::nullopt;
}

} // namespace swactor::sim
