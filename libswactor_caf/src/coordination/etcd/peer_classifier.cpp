#include "coordination/etcd/peer_classifier.hpp"

#include "coordination/coordinator.hpp"

#include <format>

namespace swactor::coordination::etcd {

using coordination::affiliation;

std::string peer_classifier::format_identity(bool is_registered) const {
  return std::format("etcd\n{:d}{}", is_registered, ctx_.keys.live);
}

peer_classifier::classification
peer_classifier::classify(const member& peer, std::string_view identity) {
  bool is_registered = identity == format_identity(true);
  if (!is_registered && identity != format_identity(false))
    return {affiliation::other_cluster};
  auto& state = peers_[peer.incarnation];
  state.last_classified = ctx_.now;
  if (ctx_.snapshot.find_registration(peer) != nullptr) {
    state = {.last_classified = ctx_.now, .was_confirmed = true};
    return {affiliation::same_cluster};
  }
  auto previous =
    state.was_confirmed ? affiliation::same_cluster : affiliation::unknown;
  if (!is_registered) {
    state.unconfirmed_since = never;
    return {previous};
  }
  if (state.unconfirmed_since == never) {
    state.unconfirmed_since = ctx_.now;
    return {previous, true};
  }
  // After a wipe, a peer's report is stale until its next read, or until it
  // notices that etcd is unreachable. Both take less than one lease.
  bool is_refuted =
    ctx_.snapshot_time > state.unconfirmed_since + ctx_.timers.lease;
  return {is_refuted ? affiliation::other_cluster : previous};
}

void peer_classifier::erase_expired_peers() {
  std::erase_if(peers_, [this](const auto& pair) {
    return ctx_.now - pair.second.last_classified > 4 * ctx_.timers.lease;
  });
}

} // namespace swactor::coordination::etcd
