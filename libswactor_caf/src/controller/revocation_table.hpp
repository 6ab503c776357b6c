#pragma once

#include "controller/commit_queue.hpp"
#include "controller/node_table.hpp"
#include "util/error.hpp"

#include <expected>
#include <set>

namespace swactor::controller {

/// Holds the fingerprints of the revoked keys, and owns the store prefix
/// `revoked/`. The set only grows, so that a node can merge any two versions.
class revocation_table {
public:
  static constexpr size_t max_key_count = 10'000;

  revocation_table(const context& shared, node_table& nodes,
                   commit_queue& commits)
    : context_(shared), nodes_(nodes), commits_(commits) {}

  void restore(store::contents& stored) {
    fingerprints_ = std::move(stored.revoked_keys);
  }

  /// Revokes a key, unless the reachable voters with valid keys would then be
  /// no majority. Revoking a key again is no error.
  std::expected<void, util::error> revoke_key(const std::string& fingerprint);

  /// Sends all fingerprints to the registry of `node`.
  void send_revocations(node_entry& node) const {
    node.registry.revocations =
      protocol::revocation_update{{fingerprints_.begin(), fingerprints_.end()}};
  }

private:
  std::expected<void, util::error>
  check_majority(const std::string& fingerprint) const;

  const context& context_;
  node_table& nodes_;
  commit_queue& commits_;
  std::set<std::string> fingerprints_;
};

} // namespace swactor::controller
