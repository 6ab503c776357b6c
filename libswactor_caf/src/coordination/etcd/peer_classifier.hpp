#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/etcd/context.hpp"
#include "util/ids.hpp"

namespace swactor::coordination::etcd {

/// Decides which peers belong to this node's cluster: those whose incarnation
/// is registered under this node's keys in this node's etcd. No cluster id is
/// stored, so a wipe or a restore of etcd cannot split the cluster.
class peer_classifier {
public:
  struct classification {
    coordination::affiliation affiliation;
    /// Whether a new read of the live keys may change `affiliation`.
    bool needs_read = false;
  };

  explicit peer_classifier(const context& ctx) : ctx_(ctx) {}

  /// @param is_registered Whether a recent read returned this node's own key.
  std::string format_identity(bool is_registered) const;

  /// @param identity What `format_identity` returned on `peer`. Any other bytes
  ///                 mean another cluster.
  classification classify(const member& peer, std::string_view identity);

  /// Drops the state of peers that have not been classified for four leases.
  void erase_expired_peers();

private:
  struct peer_state {
    time_point last_classified;
    /// Since when the peer has reported a registration that this node has not
    /// found in etcd.
    time_point unconfirmed_since = never;
    bool was_confirmed = false;
  };

  const context& ctx_;
  std::map<util::incarnation, peer_state> peers_;
};

} // namespace swactor::coordination::etcd
