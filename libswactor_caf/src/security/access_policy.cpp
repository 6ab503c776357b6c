#include "security/access_policy.hpp"

#include "security/descriptor_budget.hpp"
#include "security/socket_owner.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <format>
#include <ranges>
#include <set>

namespace swactor::security {

namespace {

certificate_role get_required_role(connection_kind kind) {
  if (kind == connection_kind::accepted_http)
    return certificate_role::viewer;
  return kind == connection_kind::accepted_caf
           ? certificate_role::cluster_operator
           : certificate_role::node;
}

bool includes_role(certificate_role held, certificate_role required) {
  return held == required || held == certificate_role::node
         || required == certificate_role::viewer;
}

} // namespace

std::expected<access_policy::registration, std::string>
access_policy::admit_connection(connection_request request) {
  if (auto error = check_socket_owner(request))
    return std::unexpected{std::move(*error)};
  std::unique_lock guard{mutex_};
  if (auto error = check_certificate(request).or_else(
        [&] { return check_capacity(request); }))
    return std::unexpected{std::move(*error)};
  auto position = connections_.insert(connections_.end(),
                                      open_connection{std::move(request)});
  ++connection_counts_[position->kind];
  guard.unlock();
  return registration{&*position,
                      [self = shared_from_this(), position](const void*) {
                        self->remove_connection(position);
                      }};
}

void access_policy::remove_connection(
  std::list<open_connection>::iterator position) {
  std::scoped_lock guard{mutex_};
  --connection_counts_[position->kind];
  connections_.erase(position);
}

std::optional<std::string>
access_policy::check_socket_owner(const connection_request& request) const {
  if (std::scoped_lock guard{mutex_};
      request.certificate || is_insecure_
      || request.kind == connection_kind::dialled_by_client)
    return std::nullopt;
  auto uid = request.kind == connection_kind::dialled_by_node
               ? get_server_uid(request.descriptor)
               : get_client_uid(request.descriptor);
  if (uid && (*uid == 0 || *uid == geteuid()))
    return std::nullopt;
  if (!uid && uid.error().empty())
    return "";
  return std::format(
    "{}: without TLS, only the node's own user (uid {}) and root may connect; "
    "run as one of them, add a [tls] table (see 'swactorctl certs'), or set "
    "insecure = true in [cluster]",
    uid ? std::format("uid {} is not allowed", *uid)
        : std::format("the peer's user is unknown ({})", uid.error()),
    geteuid());
}

std::optional<std::string>
access_policy::check_certificate(const connection_request& request) const {
  const auto& certificate = request.certificate;
  if (!certificate)
    return std::nullopt;
  if (revoked_keys_.contains(certificate->key_fingerprint))
    return std::format("the certificate {} is revoked",
                       certificate->quoted_name);
  if (!includes_role(certificate->role, get_required_role(request.kind)))
    return std::format("the certificate {} has the role {}, which {}",
                       certificate->quoted_name, name_of(certificate->role),
                       certificate->role == certificate_role::viewer
                         ? "opens only the HTTP pages"
                         : "cannot join as a node");
  if (certificate->role != certificate_role::node
      && boot_clock::now() < deferral_deadline_)
    return "the node has just started, and waits for up to one lease for the "
           "leader's revoked keys; try again";
  return std::nullopt;
}

std::optional<std::string>
access_policy::check_capacity(const connection_request& request) const {
  using enum connection_kind;
  if (request.kind != accepted_caf && request.kind != accepted_coordination)
    return std::nullopt;
  auto get_count = [this](connection_kind kind) {
    auto found = connection_counts_.find(kind);
    return found == connection_counts_.end() ? 0 : found->second;
  };
  auto budget = get_descriptor_budget();
  size_t limit = budget.client_count;
  // A node's CAF connection looks like a client's, but follows a coordination
  // connection in either direction. So each of those raises the limit, except
  // for certificates that cannot be a node's.
  if (request.kind == accepted_caf
      && (!request.certificate
          || request.certificate->role == certificate_role::node))
    limit += get_count(accepted_coordination) + get_count(dialled_by_node);
  if (get_count(request.kind) < limit)
    return std::nullopt;
  return std::format("too many connections: RLIMIT_NOFILE is {}, which allows "
                     "{} clients; close some, or raise the limit",
                     budget.process_limit, budget.client_count);
}

void access_policy::set_insecure(bool value) {
  std::scoped_lock guard{mutex_};
  is_insecure_ = value;
}

void access_policy::revoke_keys(const std::vector<std::string>& fingerprints,
                                time_point now) {
  std::scoped_lock guard{mutex_};
  for (const auto& fingerprint : fingerprints)
    revoked_keys_.try_emplace(fingerprint, now);
}

bool access_policy::is_revoked(const std::string& fingerprint) const {
  std::scoped_lock guard{mutex_};
  return revoked_keys_.contains(fingerprint);
}

std::vector<std::string> access_policy::get_revoked_keys() const {
  std::scoped_lock guard{mutex_};
  return {std::from_range, std::views::keys(revoked_keys_)};
}

size_t access_policy::get_revoked_key_count() const {
  std::scoped_lock guard{mutex_};
  return revoked_keys_.size();
}

void access_policy::defer_clients_until(time_point deadline) {
  std::scoped_lock guard{mutex_};
  deferral_deadline_ = deadline;
}

bool access_policy::is_deferring_clients(time_point now) const {
  std::scoped_lock guard{mutex_};
  return now < deferral_deadline_;
}

std::vector<std::string>
access_policy::close_invalid_connections(time_point now,
                                         std::chrono::sys_seconds wall_time) {
  std::set<std::string> lines;
  // The lock keeps each descriptor from being closed and reused meanwhile.
  std::scoped_lock guard{mutex_};
  for (auto& connection : connections_) {
    const auto& certificate = connection.certificate;
    if (!certificate || connection.is_shut_down)
      continue;
    auto revocation = revoked_keys_.find(certificate->key_fingerprint);
    bool is_key_revoked = revocation != revoked_keys_.end()
                          && now >= revocation->second + revocation_delay;
    bool has_expired = certificate->role != certificate_role::node
                       && wall_time > certificate->expiry;
    if (!is_key_revoked && !has_expired)
      continue;
    shutdown(connection.descriptor, SHUT_RDWR);
    connection.is_shut_down = true;
    lines.insert(std::format(
      "closed the connections of the certificate {}, which {}",
      certificate->quoted_name, is_key_revoked ? "is revoked" : "has expired"));
  }
  return {std::from_range, lines};
}

} // namespace swactor::security
