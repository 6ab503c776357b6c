#pragma once

#include "swactor/address.hpp"
#include "swactor/enum_names.hpp"
#include "swactor/policy/capabilities.hpp"
#include "swactor/spec.hpp"

#include <filesystem>

namespace swactor {

/// The PEM files for mutual TLS. The `[tls]` table of a config file.
struct tls_config {
  std::filesystem::path ca{};
  std::filesystem::path certificate{};
  std::filesystem::path key{};
};

/// The `[etcd]` table of a config file, and the endpoints from `cluster.etcd`.
struct etcd_config {
  /// `http://HOST:PORT` or `https://HOST:PORT`. If empty, the voters
  /// coordinate.
  std::vector<std::string> endpoints{};
  /// All keys start with this, followed by the cluster's name.
  std::string prefix = "/swactor/";
  /// Without a `ca`, those of the system are trusted.
  tls_config tls{};
  std::string user{};
  /// Where the password is: in a file, or in an environment variable.
  std::filesystem::path password_file{};
  std::string password_env{};
};

/// What ends a process whose exclusive children outlast its lease.
enum class fencing_mode : uint8_t {
  /// The node exits with 70. If it cannot, the kernel sends it SIGKILL.
  kill,
  /// Only the node itself does, so a process may be paused in a debugger.
  cooperative,
};

constexpr auto enum_names(fencing_mode) {
  return detail::make_enum_names("kill", "cooperative");
}

/// How a node finds its peers. The `[cluster]` table of a config file.
struct cluster_config {
  std::string name;
  /// The voters that bootstrap the cluster, and the addresses at which nodes
  /// join.
  std::vector<address> voters{};
  /// How long a node's exclusive children may run without a renewal from the
  /// leader. A shorter lease fails over sooner, and tolerates only shorter
  /// stalls.
  std::optional<duration> lease{};
  /// Allows unencrypted TCP on other addresses than loopback. Any peer that
  /// reaches the port then controls the node.
  bool insecure = false;
  /// The alternative to `voters`.
  etcd_config etcd{};
  /// How many of the cluster's children may be starting at once.
  std::optional<uint32_t> max_starts{};
  fencing_mode fencing = fencing_mode::kill;

  bool uses_etcd() const noexcept {
    return !etcd.endpoints.empty();
  }

  /// Returns `lease`, or else the default for this kind of coordination.
  duration lease_length() const noexcept;

  static constexpr duration min_lease = std::chrono::milliseconds{300};
  static constexpr duration max_lease = std::chrono::minutes{10};
};

/// A node's settings.
struct node_config {
  std::string name;
  address listen{"127.0.0.1", 4201};
  /// The address that other nodes connect to, if it differs from `listen`.
  std::optional<address> advertise{};
  /// Where the dashboard, the metrics and the health checks are served.
  std::optional<address> http{};
  /// The directory of a voter's log. The default is `data/<name>`.
  std::filesystem::path data_dir{};
  label_map labels{};
  resource_map resources{};
  /// The maximum time for moving its children and stopping.
  duration drain_deadline = std::chrono::seconds{25};
  /// Without this, the node is a cluster of one.
  std::optional<cluster_config> cluster{};
  std::optional<tls_config> tls{};
  /// Trees that exist once in the cluster.
  std::vector<supervisor_spec> cluster_trees{};
  /// Trees that run on this node alone. Their names end in `@<node>`.
  std::vector<supervisor_spec> node_trees{};

  /// Returns the address that this node advertises to its peers.
  const address& public_address() const noexcept {
    return advertise ? *advertise : listen;
  }

  bool is_insecure() const noexcept {
    return cluster && cluster->insecure;
  }
};

/// Settings that override a file's, so that many nodes can share one file.
struct config_overrides {
  std::optional<std::string> name{};
  std::optional<address> listen{};
  std::optional<address> advertise{};
  std::optional<address> http{};
  /// A relative path is resolved against the working directory.
  std::optional<std::filesystem::path> data_dir{};
  /// These two override the file's tables key by key.
  label_map labels{};
  resource_map resources{};
};

} // namespace swactor
