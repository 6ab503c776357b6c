#include "swactor/node_config.hpp"

#include "config/node_config_validator.hpp"
#include "coordination/etcd_endpoint.hpp"
#include "supervision/quota.hpp"
#include "supervision/spec_validator.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <format>
#include <set>

namespace swactor {

namespace {

using error_list = std::vector<config::config_error>;

#ifdef SWACTOR_ETCD
constexpr bool has_etcd = true;
#else
constexpr bool has_etcd = false;
#endif

/// etcd keeps a key for at least 2 s after its node is gone. With a shorter
/// lease, that would take failover beyond two leases and 2 s.
constexpr duration min_etcd_lease = std::chrono::seconds{2};

/// Outlasts an election in etcd with its default timers, including a split
/// vote.
constexpr duration default_etcd_lease = std::chrono::seconds{8};

/// @throws error_exception that omits `url`, which may contain a secret.
coordination::etcd_endpoint check_endpoint(const cluster_config& cluster,
                                           const std::string& url) {
  auto parsed = coordination::etcd_endpoint::parse(url);
  auto make_error = [&parsed](std::string_view reason) {
    return util::error_exception{errc::invalid_config, "{} {}",
                                 to_string(parsed), reason};
  };
  const auto& tls = cluster.etcd.tls;
  if (parsed.server.is_wildcard())
    throw make_error(
      "is a wildcard address; use the etcd member's own address");
  if (parsed.uses_tls)
    return parsed;
  if (!tls.ca.empty() || !tls.certificate.empty())
    throw make_error("is unencrypted and would ignore etcd.ca and "
                     "etcd.certificate; use https://");
  if (!parsed.server.is_loopback() && !cluster.etcd.user.empty())
    throw make_error(
      "would send the password of etcd.user in clear text; use https://");
  if (!parsed.server.is_loopback() && !cluster.insecure)
    throw make_error("is unencrypted and not a loopback address; use https:// "
                     "or set cluster.insecure = true");
  return parsed;
}

void check_endpoints(const cluster_config& cluster, error_list& errors) {
  std::set<address> unique_addresses;
  size_t endpoint_number = 0;
  for (const auto& url : cluster.etcd.endpoints) {
    ++endpoint_number;
    try {
      if (auto server = check_endpoint(cluster, url).server;
          !unique_addresses.insert(server).second)
        throw util::error_exception{errc::invalid_config, "{} is listed twice",
                                    to_string(server)};
    } catch (const util::error_exception& cause) {
      errors.push_back(
        {"cluster.etcd",
         std::format("endpoint {}: {}", endpoint_number, cause.what())});
    }
  }
}

void check_credentials(const etcd_config& etcd, error_list& errors) {
  if (!etcd.tls.certificate.empty() && etcd.tls.key.empty())
    errors.push_back({"etcd.certificate", "requires etcd.key"});
  if (etcd.tls.certificate.empty() && !etcd.tls.key.empty())
    errors.push_back({"etcd.key", "requires etcd.certificate"});
  bool has_password_file = !etcd.password_file.empty();
  bool has_password_env = !etcd.password_env.empty();
  if (has_password_file && has_password_env)
    errors.push_back(
      {"etcd.password_env",
       "set either etcd.password_env or etcd.password_file, not both"});
  else if (etcd.user.empty() && (has_password_file || has_password_env))
    errors.push_back(
      {has_password_file ? "etcd.password_file" : "etcd.password_env",
       "requires etcd.user"});
  else if (!etcd.user.empty() && !has_password_file && !has_password_env)
    errors.push_back(
      {"etcd.user", "requires etcd.password_file or etcd.password_env"});
}

void check_etcd(const cluster_config& cluster, error_list& errors) {
  if (!has_etcd)
    errors.push_back({"cluster.etcd", "this program was built without etcd; "
                                      "build it with -DSWACTOR_ETCD=ON, or "
                                      "set cluster.voters"});
  if (cluster.name.contains('/'))
    errors.push_back(
      {"cluster.name", std::format("must not contain '/', since it is a part "
                                   "of the key prefix in etcd, got {}",
                                   quote(cluster.name))});
  check_endpoints(cluster, errors);
  check_credentials(cluster.etcd, errors);
}

void check_cluster(const cluster_config& cluster, error_list& errors) {
  if (auto message = supervision::get_name_error(cluster.name);
      !message.empty())
    errors.push_back({"cluster.name", message});
  auto voter_count = cluster.voters.size();
  if (cluster.uses_etcd() && voter_count > 0)
    errors.push_back(
      {"cluster.etcd", "set either cluster.etcd or cluster.voters, not both"});
  else if (!cluster.uses_etcd() && voter_count != 1 && voter_count != 3
           && voter_count != 5)
    errors.push_back(
      {"cluster.voters",
       std::format("must have 1, 3 or 5 addresses, got {}", voter_count)});
  if (cluster.max_starts == 0U)
    errors.push_back({"cluster.max_starts", "must be at least 1, got 0"});
  std::set<address> unique_addresses;
  for (const auto& voter : cluster.voters) {
    if (!unique_addresses.insert(voter).second)
      errors.push_back({"cluster.voters",
                        std::format("{} is listed twice", to_string(voter))});
    if (voter.is_wildcard())
      errors.push_back(
        {"cluster.voters",
         std::format("must not contain a wildcard address, got {}",
                     to_string(voter))});
  }
  auto min_lease =
    cluster.uses_etcd() ? min_etcd_lease : cluster_config::min_lease;
  if (cluster.lease_length() < min_lease
      || cluster.lease_length() > cluster_config::max_lease)
    errors.push_back(
      {"cluster.lease",
       std::format("must be between {} and {}{}, got {}", to_string(min_lease),
                   to_string(cluster_config::max_lease),
                   cluster.uses_etcd() ? " with etcd" : "",
                   to_string(cluster.lease_length()))});
  if (cluster.uses_etcd())
    check_etcd(cluster, errors);
}

void check_addresses(const node_config& config, error_list& errors) {
  if (config.listen.port == 0)
    errors.push_back(
      {"node.listen", "the port must be between 1 and 65535, got 0"});
  if (!config.listen.is_loopback() && !config.tls && !config.is_insecure())
    errors.push_back(
      {"node.listen",
       std::format("{} is unencrypted and not a loopback address, so any host "
                   "that reaches the port controls the node; add a [tls] table "
                   "(see 'swactorctl certs'), listen on 127.0.0.1, or set "
                   "cluster.insecure = true",
                   to_string(config.listen))});
  else if (config.public_address().is_wildcard())
    errors.push_back(
      {config.advertise ? "node.advertise" : "node.listen",
       std::format("must not be a wildcard address, got {}; set node.advertise "
                   "to an address that other nodes can connect to",
                   to_string(config.public_address()))});
}

} // namespace

duration cluster_config::lease_length() const noexcept {
  return lease.value_or(uses_etcd() ? default_etcd_lease
                                    : std::chrono::seconds{3});
}

std::vector<config::config_error>
config::find_config_errors(const node_config& config) {
  error_list errors;
  if (auto message = supervision::get_name_error(config.name); !message.empty())
    errors.push_back({"node.name", message});
  else if (config.name.contains('/') || config.name.starts_with('.'))
    errors.push_back(
      {"node.name", std::format("must not contain '/' or start with '.', since "
                                "it names the data directory, got {}",
                                quote(config.name))});
  check_addresses(config, errors);
  if (config.drain_deadline <= duration::zero())
    errors.push_back(
      {"node.drain_deadline", std::format("must be greater than zero, got {}",
                                          to_string(config.drain_deadline))});
  for (const auto& [name, amount] : config.resources)
    if (amount < 0)
      errors.push_back({std::format("node.resources.{}", name),
                        std::format("must not be negative, got {}", amount)});
  for (const auto* trees : {&config.cluster_trees, &config.node_trees}) {
    supervision::quota_usage total;
    for (const auto& root : *trees)
      total += supervision::quota_meter{}.measure_tree(root);
    if (auto checked = supervision::check_quota(total); !checked)
      errors.push_back({"supervisor", checked.error().message});
  }
  if (config.cluster)
    check_cluster(*config.cluster, errors);
  return errors;
}

} // namespace swactor
