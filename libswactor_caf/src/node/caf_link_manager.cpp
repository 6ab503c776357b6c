#include "node/caf_link_manager.hpp"

#include "caf_compat/core.hpp"
#include "node/coordination_inbox.hpp"
#include "node/registry_inbox.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"

#include <format>

namespace swactor::node_impl {

namespace {

/// Both ends of a CAF connection send one.
struct caf_hello {
  std::string name;
  uint64_t link_id = 0;

  SWACTOR_FIELDS(name, link_id)
};

/// The kernel closes an unresponsive CAF connection after this many lease
/// durations, even if the coordination connection works.
constexpr int dead_connection_leases = 10;

} // namespace

caf_link_manager::caf_link_manager(node_actor& owner,
                                   std::shared_ptr<net::dialer> dialer)
  : owner_(owner), node_(*owner.node), dialer_(std::move(dialer)) {}

template <class Callback>
auto caf_link_manager::bind_to_attempt(const link& target, Callback callback) {
  return [this, name = target.peer.member.name, attempt = target.attempt,
          callback = std::move(callback)](const auto&... arguments) {
    if (auto found = links_.find(name);
        found != links_.end() && found->second.attempt == attempt)
      callback(found->second, arguments...);
  };
}

caf::message_handler caf_link_manager::get_handlers() {
  // These two messages have the same format in all protocol versions.
  return {
    [this](detail::hello_atom, uint32_t version, const std::string& bytes,
           const handle& registry) { on_hello(version, bytes, registry); },
    [this](detail::hello_atom, bool, const std::string& rejection) {
      auto sender = owner_.current_sender();
      for (auto& [name, entry] : links_)
        if (entry.is_dialling && entry.remote_actor.get() == sender.get())
          fail_attempt(entry, rejection);
      owner_.schedule_advance();
    },
  };
}

void caf_link_manager::add_peer(net::admitted_peer admitted) {
  auto deadline = admitted.dialled_address ? boot_clock::now() : never;
  auto name = admitted.member.name;
  links_[name] = {.peer = std::move(admitted),
                  .attempt = ++attempt_count_,
                  .deadline = deadline};
}

void caf_link_manager::remove_peer(const std::string& name) {
  auto removed = links_.extract(name);
  if (!removed)
    return;
  close_connection(removed.mapped());
  if (!removed.mapped().is_established)
    return;
  node_.peers.erase(name);
  node_.post(&registry_inbox::on_link_down, name);
}

void caf_link_manager::remove_all_peers() {
  while (!links_.empty())
    remove_peer(std::string{links_.begin()->first});
}

time_point caf_link_manager::advance(time_point now) {
  auto next = never;
  for (auto& [name, entry] : links_) {
    if (now >= entry.deadline && entry.is_dialling)
      fail_attempt(entry, "the handshake timed out");
    else if (now >= entry.deadline)
      dial(entry, now);
    next = std::min(next, entry.deadline);
  }
  return next;
}

void caf_link_manager::dial(link& target, time_point now) {
  target.is_dialling = true;
  // The peer is known to be alive, so the timeout allows for a busy middleman.
  target.deadline = now + 3 * dialer_->get_timeout();
  auto resume =
    bind_to_attempt(target, [this](link& current, const auto& result) {
      on_dialled(current, result);
    });
  dialer_->dial(*target.peer.dialled_address,
                [resume, owner = owner_.address()](net::dial_result result) {
                  runtime::state_machine_actor::post(
                    caf::actor_cast<handle>(owner),
                    [resume, result] { resume(result); });
                });
}

void caf_link_manager::on_dialled(link& target, net::dial_result result) {
  if (!result)
    return fail_attempt(target, result.error().text);
  auto& system = node_.env->system;
  auto server = std::move(*result);
  const auto& peer_address = *target.peer.dialled_address;
  net::set_liveness_timeout(server->get_descriptor(),
                            node_.timers.lease * dead_connection_leases);
  auto [connection, handshake] = caf_compat::add_dialled_connection(
    system, server, peer_address.port, caf_compat::liveness_monitor::library);
  auto resume = bind_to_attempt(
    target, [this, server, peer_address](link& current, const auto& response) {
      auto remote_actor =
        response ? caf_compat::get_published_actor(*response) : nullptr;
      if (!remote_actor)
        return fail_attempt(current,
                            server->format_failure(peer_address, response));
      set_remote_actor(current, std::move(remote_actor));
      send_hello(current);
    });
  owner_.send_request(
    handshake.receiver, std::move(handshake.content),
    2 * dialer_->get_timeout(),
    [&system, connection, resume](caf::expected<caf::message> response) {
      if (!response)
        caf_compat::close_connection(system, connection);
      resume(response);
    });
}

void caf_link_manager::on_hello(uint32_t version, const std::string& bytes,
                                const handle& registry) {
  auto remote_actor = owner_.current_sender();
  if (!remote_actor || !registry || registry->node() != remote_actor->node())
    return;
  try {
    if (version != protocol::protocol_version)
      throw util::error_exception{
        net::make_version_error(version, node_.self.name)};
    auto [name, link_id] = util::decode<caf_hello>(bytes);
    auto found = links_.find(name);
    if (found == links_.end() || found->second.peer.link_id != link_id)
      throw util::error_exception{errc::unavailable,
                                  "no coordination connection to node {} yet",
                                  quote(name)};
    auto& target = found->second;
    if (target.is_established
        || (target.peer.dialled_address
            && target.remote_actor.get() != remote_actor.get()))
      return;
    // The hello goes first, since the peer drops all packets that precede it.
    if (!target.peer.dialled_address) {
      set_remote_actor(target, remote_actor);
      send_hello(target);
    }
    target.is_dialling = false;
    target.is_established = true;
    target.deadline = never;
    node_.peers.insert({target.peer.member, remote_actor, registry});
    node_.log(log_level::info, "linked to node {} at {}", quote(name),
              to_string(target.peer.member.address));
    node_.post(&registry_inbox::on_link_up, name);
    node_.post(&coordination_inbox::on_caf_link_up, name, link_id);
  } catch (const util::error_exception& cause) {
    owner_.send_message(
      remote_actor,
      caf::make_message(detail::hello_atom_v,
                        cause.get_error().code == errc::refused, cause.what()));
  }
}

void caf_link_manager::send_hello(const link& target) {
  owner_.send_message(
    target.remote_actor,
    caf::make_message(
      detail::hello_atom_v, protocol::protocol_version,
      util::encode(caf_hello{node_.self.name, target.peer.link_id}),
      node_.actors.get_handle<registry_inbox>()));
}

void caf_link_manager::set_remote_actor(link& target, handle remote_actor) {
  target.remote_actor = std::move(remote_actor);
  owner_.monitor_actor(
    target.remote_actor, bind_to_attempt(target, [this](link& current) {
      if (!current.is_established)
        return fail_attempt(current, "the peer closed the connection");
      auto [member, link_id, dialled_address] = current.peer;
      remove_peer(member.name);
      node_.post(&coordination_inbox::on_caf_link_down, member.name, link_id);
    }));
}

void caf_link_manager::fail_attempt(link& target, const std::string& error) {
  close_connection(target);
  target.attempt = ++attempt_count_;
  target.is_dialling = false;
  target.deadline = boot_clock::now() + node_.timers.get_tick_interval();
  if (std::exchange(target.last_error, error) != error)
    node_.log(log_level::warning, "no CAF connection to node {}: {}",
              quote(target.peer.member.name), error);
}

void caf_link_manager::close_connection(link& target) {
  // If the connection has already closed, a new one to the same node may exist.
  if (auto remote_actor = std::exchange(target.remote_actor, nullptr);
      remote_actor && !caf_compat::has_exited(remote_actor))
    caf_compat::disconnect(node_.env->system, remote_actor->node());
}

} // namespace swactor::node_impl
