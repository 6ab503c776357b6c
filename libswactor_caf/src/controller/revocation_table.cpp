#include "controller/revocation_table.hpp"

#include "util/key_fingerprint.hpp"
#include "util/strings.hpp"

namespace swactor::controller {

std::expected<void, util::error>
revocation_table::revoke_key(const std::string& fingerprint) {
  const auto* self = nodes_.find_entry(context_.config.self.name);
  if (self == nullptr || self->registry.key_fingerprint.empty())
    return std::unexpected{util::error{
      errc::refused,
      "the cluster has no [tls] table, so it has no certificates to revoke"}};
  if (!util::is_key_fingerprint(fingerprint))
    return std::unexpected{util::error{
      errc::invalid_argument,
      "a key fingerprint must be 64 lower-case hexadecimal digits, got {}",
      quote(fingerprint)}};
  if (!fingerprints_.contains(fingerprint)) {
    if (fingerprints_.size() >= max_key_count)
      return std::unexpected{
        util::error{errc::refused,
                    "{} keys are revoked, which is the limit; issue all "
                    "certificates from a new CA",
                    max_key_count}};
    if (auto result = check_majority(fingerprint); !result)
      return result;
    fingerprints_.insert(fingerprint);
  }
  commits_.stage_change(store::set_revoked_key(fingerprint));
  for (auto& node : nodes_.get_entries())
    send_revocations(node);
  return {};
}

std::expected<void, util::error>
revocation_table::check_majority(const std::string& fingerprint) const {
  std::vector<std::string> key_holders;
  std::vector<std::string> unreported_voters;
  size_t voter_count = 0;
  size_t remaining_count = 0;
  // With etcd, every node counts as a voter.
  for (const auto& voter : nodes_.get_voters()) {
    ++voter_count;
    const auto& name = voter.name;
    const auto* node = nodes_.find_entry(name);
    auto key = node != nullptr ? node->registry.key_fingerprint : "";
    if (key == fingerprint)
      key_holders.push_back(quote(name));
    else if (voter.reachable && key.empty())
      unreported_voters.push_back(quote(name));
    else if (voter.reachable && !fingerprints_.contains(key))
      ++remaining_count;
  }
  if (2 * remaining_count > voter_count
      || (key_holders.empty() && unreported_voters.empty()))
    return {};
  if (key_holders.empty())
    return std::unexpected{util::error{
      errc::unavailable,
      "the leader does not know the certificate of {} yet; try again",
      util::join(unreported_voters)}};
  return std::unexpected{util::error{
    errc::refused,
    "revoking the key of node {} would leave {} of {} voting nodes, which is "
    "no majority; first give that node a new key and certificate, or replace "
    "it",
    util::join(key_holders), remaining_count, voter_count}};
}

} // namespace swactor::controller
