#include "node/node_access_control.hpp"

#include "net/system_access_policy.hpp"
#include "node/node_context.hpp"
#include "node/voter_recovery.hpp"

#include <caf/actor_system.hpp>

namespace swactor::node_impl {

node_access_control::node_access_control(caf::actor_system& system,
                                         const node_config& config,
                                         log_sink log)
  : policy_(net::get_access_policy(system)) {
  if (config.tls) {
    auto directory = get_data_directory(config);
    monitor_.emplace(*config.tls, directory / "revoked-keys", policy_,
                     std::move(log));
    // Keys may have been revoked while this node was down. The wait is bounded,
    // since an operator must be able to inspect a node that finds no leader.
    constexpr duration min_deferral = std::chrono::seconds{3};
    policy_->defer_clients_until(
      boot_clock::now()
      + std::max(min_deferral,
                 config.cluster.value_or(cluster_config{}).lease_length()));
  }
  policy_->set_insecure(config.is_insecure());
}

node_access_control::~node_access_control() {
  stop();
}

void node_access_control::revoke_keys(
  const std::vector<std::string>& fingerprints) {
  if (!monitor_)
    return;
  policy_->revoke_keys(fingerprints, boot_clock::now());
  policy_->defer_clients_until({});
  monitor_->request_check();
}

std::optional<security::tls_identity>
node_access_control::get_identity() const {
  return monitor_.transform(&security::certificate_monitor::get_identity);
}

void node_access_control::stop() {
  std::call_once(stop_flag_, [this] {
    policy_->set_insecure(false);
    policy_->defer_clients_until({});
    if (monitor_)
      monitor_->stop();
  });
}

node_access_control& get_node_access(const node_control& node) {
  return *node.context_->access;
}

} // namespace swactor::node_impl
