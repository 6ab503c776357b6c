#include "net/peer_manager.hpp"

#include "coordination/coordinator.hpp"
#include "protocol/messages.hpp"
#include "supervision/spec_validator.hpp"
#include "swactor/node_config.hpp"
#include "util/assert.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <format>

namespace swactor::net {

namespace {

constexpr size_t max_handshake_size = size_t{64} << 10;

} // namespace

util::error make_version_error(uint32_t version, const std::string& own_name) {
  return util::error{errc::refused,
                     "protocol version {} differs from version {} of node {}",
                     version, protocol::protocol_version, quote(own_name)};
}

peer_manager::peer_manager(listener& owner, settings config, time_point now)
  : listener_(owner),
    config_(std::move(config)),
    addresses_(config_.self.address, config_.seeds, config_.timers,
               static_cast<uint32_t>(config_.self.incarnation), now),
    random_(std::random_device{}()),
    now_(now),
    last_tick_(now - config_.timers.get_tick_interval()) {}

// -- events -------------------------------------------------------------------

void peer_manager::on_accepted(std::shared_ptr<connection> client,
                               time_point now) {
  if (sessions_.size() - established_.size() < max_pending_connections)
    sessions_.push_back({.connection = frame_connection{std::move(client)},
                         .dialled_address = std::nullopt,
                         .handshake_deadline = now + config_.handshake_timeout,
                         .link_id = random_()});
}

void peer_manager::on_dialled(const address& endpoint, dial_result result,
                              time_point now) {
  now_ = now;
  if (!result)
    return fail_attempt(endpoint, result.error().level, result.error().text);
  auto& server =
    sessions_.emplace_back(frame_connection{std::move(*result)}, endpoint,
                           now + config_.handshake_timeout);
  server.connection.send_bytes(std::string{coordination_preamble});
  send_handshake(server);
}

void peer_manager::send(const std::string& name, std::string_view bytes) {
  if (auto* peer = find_session(name))
    peer->connection.send(frame_kind::coordination, bytes);
}

bool peer_manager::is_current(const std::string& name, uint64_t link_id) const {
  const auto* peer = find_session(name);
  return peer != nullptr && peer->link_id == link_id;
}

void peer_manager::disconnect(const std::string& name, std::string_view reason,
                              time_point now) {
  now_ = now;
  if (auto* peer = find_session(name))
    close_session(*peer, reason);
}

time_point peer_manager::prepare_poll(std::vector<pollfd>& entries) const {
  auto deadline = last_tick_ + config_.timers.get_tick_interval();
  for (const auto& current : sessions_) {
    entries.push_back(current.connection.get_poll_entry());
    if (current.connection.has_buffered_input())
      deadline = now_;
  }
  return deadline;
}

void peer_manager::advance(std::span<const pollfd> polled, time_point now) {
  SWACTOR_ASSERT(polled.size() <= sessions_.size());
  now_ = now;
  auto next = sessions_.begin();
  for (const auto& entry : polled) {
    auto& current = *next++;
    if ((entry.revents & POLLOUT) != 0)
      current.connection.flush();
    if ((entry.revents & ~POLLOUT) != 0
        || current.connection.has_buffered_input())
      receive_frames(current);
  }
  if (now >= last_tick_ + config_.timers.get_tick_interval())
    run_timers();
  if (auto identity = listener_.get_cluster_identity();
      identity != announced_identity_) {
    announced_identity_ = std::move(identity);
    for (auto& current : sessions_) {
      if (current.stage != session_stage::established)
        continue;
      send_heartbeat(current, false);
      update_admission(current);
    }
  }
  std::erase_if(sessions_, [](const session& current) {
    return current.stage == session_stage::closed;
  });
}

// -- receiving ----------------------------------------------------------------

void peer_manager::receive_frames(session& source) try {
  if (source.stage != session_stage::closed && source.connection.receive()) {
    source.last_receive_time = now_;
    if (std::exchange(source.is_suspected, false))
      listener_.on_suspected(source.peer.self.name, false);
  }
  while (source.stage != session_stage::closed) {
    auto message = source.connection.take_frame(
      source.stage == session_stage::established ? caf_compat::max_message_size
                                                 : max_handshake_size);
    if (!message)
      break;
    on_frame(source, *message);
  }
  if (source.connection.is_closed())
    close_session(source, "its connection has closed");
} catch (const util::error_exception& error) {
  close_session(source, error.what());
}

void peer_manager::on_frame(session& source, const frame& message) {
  if (message.kind == frame_kind::handshake)
    on_handshake(source, util::decode<handshake>(message.payload));
  else if (message.kind == frame_kind::heartbeat
           && source.stage != session_stage::awaiting_handshake)
    on_heartbeat(source, util::decode<heartbeat>(message.payload));
  else if (source.stage == session_stage::established)
    listener_.on_message(source.peer.self.name, message.payload);
  else
    close_session(source, "the peer sent a message before its handshake");
}

void peer_manager::on_handshake(session& source, const handshake& message) {
  if (source.stage != session_stage::awaiting_handshake)
    return close_session(source, message.rejection);
  // A peer that rejects this node is checked too: its identity may show that
  // this node's cluster has been recovered.
  auto validation = check_hello(source, message);
  if (source.dialled_address && !message.rejection.empty())
    return report_rejection(source, message);
  if (!validation)
    return reject_peer(source, validation.error());
  if (!source.dialled_address) {
    source.stage = session_stage::awaiting_confirmation;
    return send_handshake(source);
  }
  const auto& peer = source.peer.self;
  addresses_.set_name(*source.dialled_address, peer.name);
  addresses_.finish_attempt(*source.dialled_address);
  // A duplicate: the peer has dialled in the meantime, or has two addresses.
  if (const auto* other = find_session(peer.name);
      other != nullptr && other->peer.self.incarnation == peer.incarnation) {
    source.stage = session_stage::closed;
    return;
  }
  source.link_id = source.peer.link_id;
  send_heartbeat(source, false);
  establish_session(source);
}

void peer_manager::on_heartbeat(session& source, const heartbeat& message) {
  if (source.stage == session_stage::awaiting_confirmation
      && loses_simultaneous_dial(source))
    return close_session(source, {});
  source.has_received_heartbeat = true;
  source.peer.cluster_identity = message.cluster_identity;
  source.is_confirmed_by_peer = message.is_same_cluster;
  update_admission(source);
  if (source.stage == session_stage::established && source.is_same_cluster)
    for (const auto& endpoint : message.addresses)
      addresses_.add(endpoint, now_);
}

/// If two nodes have each confirmed a connection that they dialled, both keep
/// the one that the node with the smaller name dialled. In all other cases a
/// new connection replaces the old one.
bool peer_manager::loses_simultaneous_dial(const session& accepted) const {
  const auto& peer = accepted.peer.self;
  const auto* existing = find_session(peer.name);
  return existing != nullptr
         && existing->peer.self.incarnation == peer.incarnation
         && !existing->has_received_heartbeat && config_.self.name < peer.name;
}

void peer_manager::update_admission(session& source) {
  bool was_same_cluster = source.is_same_cluster;
  // Two nodes without a cluster identity get one lease to learn of a bootstrap.
  if (!update_affiliation(source)
      || (source.is_admitted
          && now_ - source.last_same_cluster_time > config_.timers.lease))
    return close_session(source,
                         "the peer's cluster id differs from this node's");
  bool is_new = source.stage == session_stage::awaiting_confirmation;
  if (is_new)
    establish_session(source);
  bool is_newly_admitted = source.is_same_cluster && source.is_confirmed_by_peer
                           && !source.is_admitted;
  if (is_newly_admitted) {
    const auto& peer = source.peer.self;
    source.is_admitted = true;
    addresses_.add(peer.address, now_);
    addresses_.set_name(peer.address, peer.name);
    listener_.on_admitted({peer, source.link_id, source.dialled_address});
  }
  if (is_new || is_newly_admitted || source.is_same_cluster != was_same_cluster)
    send_heartbeat(source, is_newly_admitted);
}

// -- checking a peer ----------------------------------------------------------

/// `errc::refused` denotes a final rejection.
std::expected<void, util::error>
peer_manager::check_hello(session& source, const handshake& message) {
  auto own_name = quote(config_.self.name);
  if (message.protocol_version != protocol::protocol_version)
    return std::unexpected{
      make_version_error(message.protocol_version, config_.self.name)};
  source.peer = util::decode<hello>(message.body);
  const auto& peer = source.peer.self;
  if (config_.cluster_name.empty())
    return std::unexpected{util::error{
      errc::refused,
      "node {} has no [cluster] table, so it is a cluster of one", own_name}};
  if (source.peer.cluster_name != config_.cluster_name)
    return std::unexpected{
      util::error{errc::refused,
                  "the cluster name {} of node {} differs from {} of node {}",
                  quote(source.peer.cluster_name), quote(peer.name),
                  quote(config_.cluster_name), own_name}};
  if (auto error = supervision::get_name_error(peer.name); !error.empty())
    return std::unexpected{
      util::error{errc::refused, "invalid node name: {}", error}};
  if (peer.incarnation != config_.self.incarnation
      && !update_affiliation(source))
    return std::unexpected{util::error{
      errc::unavailable,
      "nodes {} and {} belong to different clusters that are both named {}",
      quote(peer.name), own_name, quote(config_.cluster_name)}};
  return check_name(source);
}

std::expected<void, util::error>
peer_manager::check_name(const session& source) {
  const auto& peer = source.peer.self;
  auto make_error = [&peer](errc code, const address& endpoint) {
    return std::unexpected{
      util::error{code, "the node name {} is already in use at {}",
                  quote(peer.name), to_string(endpoint)}};
  };
  if (peer.name == config_.self.name)
    return make_error(errc::refused, config_.self.address);
  auto* holder = find_session(peer.name);
  // A member of this cluster takes precedence over a node that is not admitted.
  if (holder == nullptr || holder->peer.self.incarnation == peer.incarnation
      || (source.is_same_cluster && !holder->is_admitted))
    return {};
  // The holder may have crashed. Only data that arrives after the first
  // conflicting claim proves that it is alive.
  if (std::exchange(holder->claimant, peer.incarnation) != peer.incarnation)
    holder->first_claim_time = now_;
  bool is_alive =
    holder->last_receive_time
    > holder->first_claim_time + config_.timers.get_renewal_interval();
  return make_error(is_alive ? errc::refused : errc::unavailable,
                    holder->peer.self.address);
}

/// Returns false for a peer of another cluster.
bool peer_manager::update_affiliation(session& source) {
  using enum coordination::affiliation;
  const auto& peer = source.peer.self;
  const auto& identity = source.peer.cluster_identity;
  bool is_seed =
    addresses_.is_seed(peer.address) || addresses_.is_at_seed(peer.name)
    || (source.dialled_address && addresses_.is_seed(*source.dialled_address));
  auto result = listener_.classify_peer(peer, identity, is_seed);
  // Nodes without a cluster identity may reach each other's node-scoped trees.
  source.is_same_cluster = result == same_cluster
                           || (result == unknown && identity.empty()
                               && listener_.get_cluster_identity().empty());
  if (source.is_same_cluster)
    source.last_same_cluster_time = now_;
  return result != other_cluster;
}

void peer_manager::reject_peer(session& source, const util::error& cause) {
  send_handshake(source, cause);
  source.stage = session_stage::closed;
  if (source.dialled_address)
    fail_attempt(*source.dialled_address, log_level::warning,
                 std::format("refused the node at {}: {}",
                             to_string(*source.dialled_address),
                             cause.message));
  else if (cause.code == errc::refused
           && source.peer.self.incarnation != config_.self.incarnation
           && std::exchange(last_rejection_, cause.message) != cause.message)
    listener_.log(log_level::warning, "refused a node: " + cause.message);
}

void peer_manager::report_rejection(session& source, const handshake& message) {
  source.stage = session_stage::closed;
  const auto& endpoint = *source.dialled_address;
  if (source.peer.self.incarnation == config_.self.incarnation) {
    auto text =
      std::format("the voter {} is this node, which listens on {}; "
                  "use the same address in cluster.voters and in node.listen "
                  "or node.advertise",
                  to_string(endpoint), to_string(config_.self.address));
    fail_attempt(endpoint, log_level::warning, text, true);
    // For a host name, the next lookup may return another address.
    if (addresses_.is_seed(endpoint))
      listener_.on_rejected(util::error{
        endpoint.is_loopback() ? errc::invalid_config : errc::refused, text});
    return;
  }
  auto text = std::format("refused by {}: {}", to_string(endpoint),
                          util::truncate_utf8(message.rejection));
  fail_attempt(endpoint,
               message.is_final ? log_level::error : log_level::warning, text,
               message.is_final);
  if (addresses_.is_seed(endpoint) && addresses_.is_rejected_by_all_seeds())
    listener_.on_rejected(util::error{errc::refused, text});
}

// -- sessions -----------------------------------------------------------------

void peer_manager::send_handshake(session& target,
                                  const util::error& rejection) {
  hello own_hello{config_.cluster_name, config_.self, config_.timers.lease,
                  listener_.get_cluster_identity(), target.link_id};
  target.connection.send(
    frame_kind::handshake,
    util::encode(handshake{protocol::protocol_version, rejection.message,
                           rejection.code == errc::refused,
                           util::encode(own_hello)}));
}

void peer_manager::send_heartbeat(session& target, bool include_addresses) {
  heartbeat message{
    listener_.get_cluster_identity(), target.is_same_cluster, {}};
  if (include_addresses && target.is_same_cluster)
    for (const auto& [name, peer] : established_)
      if (peer->is_same_cluster)
        message.addresses.push_back(peer->peer.self.address);
  target.connection.send(frame_kind::heartbeat, util::encode(message));
  // The timeouts of a connection follow the longer of its two nodes' leases.
  target.peer.lease = std::clamp(target.peer.lease, config_.timers.lease,
                                 cluster_config::max_lease);
  target.next_heartbeat_time = last_tick_ + target.peer.lease / 3;
}

void peer_manager::establish_session(session& target) {
  SWACTOR_ASSERT(target.stage != session_stage::established);
  const auto& peer = target.peer.self;
  if (auto* previous = find_session(peer.name))
    close_session(*previous, "the peer has reconnected");
  target.stage = session_stage::established;
  established_[peer.name] = &target;
  addresses_.set_name(peer.address, peer.name);
  listener_.on_connected(peer);
}

void peer_manager::close_session(session& target, std::string_view reason) {
  auto previous = std::exchange(target.stage, session_stage::closed);
  if (previous == session_stage::established) {
    const auto& name = target.peer.self.name;
    established_.erase(name);
    addresses_.on_disconnected(name, now_);
    listener_.log(log_level::warning,
                  std::format("lost the link to node {}: {}", quote(name),
                              util::truncate_utf8(reason)));
    listener_.on_disconnected(name);
  } else if (previous != session_stage::closed && target.dialled_address) {
    const auto& endpoint = *target.dialled_address;
    fail_attempt(endpoint, log_level::warning,
                 target.connection.get_transport().format_failure(endpoint));
  }
}

void peer_manager::fail_attempt(const address& endpoint, log_level level,
                                const std::string& error, bool is_final) {
  if (addresses_.fail_attempt(endpoint, error, is_final, now_))
    listener_.log(level, error);
}

peer_manager::session*
peer_manager::find_session(const std::string& name) const {
  auto found = established_.find(name);
  return found == established_.end() ? nullptr : found->second;
}

// -- timers -------------------------------------------------------------------

void peer_manager::run_timers() {
  // After a local pause, the time since the last receive says nothing about a
  // peer.
  if (now_ - std::exchange(last_tick_, now_) > config_.timers.lease / 3)
    for (const auto& [name, peer] : established_)
      peer->last_receive_time = now_;
  for (auto& current : sessions_) {
    if (current.stage == session_stage::established)
      check_liveness(current);
    else if (now_ >= current.handshake_deadline)
      close_session(current, {});
  }
  if (now_ >= next_gossip_ && !established_.empty()) {
    next_gossip_ = now_ + config_.timers.lease;
    auto index = static_cast<ptrdiff_t>(random_() % established_.size());
    send_heartbeat(*std::next(established_.begin(), index)->second, true);
  }
  auto is_connected = [this](const std::string& name) {
    return established_.contains(name);
  };
  for (const auto& endpoint : addresses_.start_attempts(is_connected, now_))
    listener_.dial(endpoint);
}

void peer_manager::check_liveness(session& target) {
  if (now_ >= target.next_heartbeat_time)
    send_heartbeat(target, false);
  auto idle_time = now_ - target.last_receive_time;
  if (idle_time > target.peer.lease * 3 / 2)
    close_session(target,
                  std::format("heartbeat timeout: nothing received for {}ms",
                              idle_time / std::chrono::milliseconds{1}));
  else if (idle_time > target.peer.lease / 2
           && !std::exchange(target.is_suspected, true))
    listener_.on_suspected(target.peer.self.name, true);
  else if (!target.is_same_cluster)
    update_admission(target);
}

} // namespace swactor::net
