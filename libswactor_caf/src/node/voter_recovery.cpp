#include "node/voter_recovery.hpp"

#include "coordination/raft/log_file.hpp"
#include "coordination/raft/stored_log.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"

#include <format>
#include <random>

namespace swactor::node_impl {

namespace {

std::vector<address>
get_last_voters(const coordination::raft::log_prefix& log) {
  const auto* voters = &log.base->voters;
  for (const auto& entry : log.entries)
    if (!entry->voters.empty())
      voters = &entry->voters;
  std::vector<address> result;
  result.reserve(voters->size());
  for (const auto& voter : *voters)
    result.push_back(voter.address);
  return result;
}

} // namespace

std::filesystem::path get_data_directory(const node_config& config) {
  return config.data_dir.empty() ? std::filesystem::path{"data"} / config.name
                                 : config.data_dir;
}

std::string recover_voter_log(const node_config& config,
                              const recovery_check& check_voters) {
  if (!config.cluster)
    throw util::error_exception{
      errc::invalid_config,
      "there is nothing to recover: --recover is for a cluster that "
      "has lost its voters, and this config has no [cluster] table"};
  const auto& cluster = *config.cluster;
  if (cluster.uses_etcd())
    throw util::error_exception{
      errc::invalid_config,
      "--recover is for a cluster that has lost its voters; this "
      "one uses etcd, and recovers by itself once etcd is back"};
  auto directory = get_data_directory(config);
  if (!coordination::raft::log_file::exists(directory))
    throw util::error_exception{
      errc::storage,
      "there is nothing to recover in {}: run --recover "
      "on a voter that still has its data directory",
      directory.string()};
  coordination::raft::log_file file{directory};
  auto stored = coordination::raft::read_stored_log(file.take_records(),
                                                    cluster.name, config.name);
  check_voters(get_last_voters(stored.content));
  std::random_device random;
  auto change = coordination::raft::force_new_cluster(
    stored,
    {config.public_address(), cluster.lease_length(), util::get_wall_time_us(),
     std::uniform_int_distribution<uint64_t>{}(random)});
  if (!change)
    return std::format("the log in {} is already recovered; start the node "
                       "without --recover",
                       directory.string());
  if (!std::ranges::contains(cluster.voters, config.public_address()))
    throw util::error_exception{
      errc::invalid_config,
      "cluster.voters lacks this node's address {}, so the listed "
      "nodes could bootstrap a second cluster: list it in every "
      "node's config, and run --recover again",
      to_string(config.public_address())};
  file.write(*change);
  return std::format(
    "recovered: {} is now the only voter, and the previous log is kept as {}. "
    "Start the node without --recover, then start the other nodes one at a "
    "time, and run `swactorctl voters add` for each that is to vote",
    quote(config.name), file.get_backup_path().string());
}

} // namespace swactor::node_impl
