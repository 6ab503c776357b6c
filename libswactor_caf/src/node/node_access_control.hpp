#pragma once

#include "security/certificate_monitor.hpp"

#include <caf/fwd.hpp>

namespace swactor::node_impl {

/// Applies a node's config and the leader's revoked keys to the policy of its
/// actor system. It is thread-safe.
class node_access_control {
public:
  /// @throws error_exception if `config.tls` does not suit a node.
  node_access_control(caf::actor_system& system, const node_config& config,
                      log_sink log);

  ~node_access_control();

  /// Applies a `revocation_update`.
  void revoke_keys(const std::vector<std::string>& fingerprints);

  /// Returns the node's certificate, if it has TLS.
  std::optional<security::tls_identity> get_identity() const;

  const std::shared_ptr<security::access_policy>& get_policy() const noexcept {
    return policy_;
  }

  /// Resets the policy's `insecure` flag, and stops logging. Revocations
  /// remain.
  void stop();

private:
  std::shared_ptr<security::access_policy> policy_;
  std::optional<security::certificate_monitor> monitor_;
  std::once_flag stop_flag_;
};

} // namespace swactor::node_impl
