#include "node/name_registrar.hpp"

#include "protocol/name_errors.hpp"
#include "util/error.hpp"

#include <caf/actor_registry.hpp>

namespace swactor::node_impl {

void name_registrar::register_name(const std::string& name,
                                   const any_actor& claimant) {
  auto respond = owner_.make_responder();
  const auto& actor = claimant.handle;
  if (!actor || caf_compat::has_exited(actor))
    return respond(util::error{
      errc::invalid_argument,
      "cannot register name {}: the actor is null or has exited", quote(name)});
  if (actor->node() != owner_.system().node())
    return respond(
      util::error{errc::invalid_argument,
                  "name {} must be registered on the node that runs its actor",
                  quote(name)});
  // The exit notification of the previous owner may still be in the mailbox.
  if (const auto* entry = replica_.find_name(name))
    if (auto previous = registered_actors_.find(entry->endpoint.actor_id);
        previous != registered_actors_.end()
        && caf_compat::has_exited(previous->second))
      replica_.release_claim(name, previous->first);
  // CAF keeps an actor alive once it is exposed to other nodes. A standby that
  // fails to get the name must not be exposed, so a name that appears taken is
  // first checked against a synchronized replica.
  if (find_conflict(name, actor) == nullptr)
    return send_claim(name, claimant, std::move(respond));
  router_.send_to_leader(
    protocol::sync_request{},
    [=, this](const std::expected<void, util::error>& result) {
      if (const auto* conflict = find_conflict(name, claimant.handle);
          !result || conflict != nullptr)
        return respond(!result ? result.error()
                       : conflict->origin == protocol::name_entry::source::claim
                         ? protocol::make_name_taken_error(conflict->status)
                         : protocol::make_supervised_name_error(name));
      runtime::state_machine_actor::post(
        owner_.ctrl(), [=, this] { send_claim(name, claimant, respond); });
    });
}

const protocol::name_entry*
name_registrar::find_conflict(const std::string& name,
                              const handle& actor) const {
  const auto* entry = replica_.find_name(name);
  bool is_own_claim = entry != nullptr
                      && entry->origin == protocol::name_entry::source::claim
                      && entry->incarnation == owner_.node->self.incarnation
                      && entry->endpoint.actor_id == actor->id();
  return is_own_claim ? nullptr : entry;
}

void name_registrar::send_claim(const std::string& name,
                                const any_actor& claimant,
                                runtime::responder respond) {

  const auto& actor = claimant.handle;
  auto id = caf_compat::expose_actor(actor);
  if (registered_actors_.try_emplace(id, actor).second)
    owner_.monitor_actor(actor, [this, id] {
      registered_actors_.erase(id);
      replica_.release_claim(id);
    });
  router_.send_to_leader(
    protocol::claim_request{name, {id, *claimant.accepts}},
    [this, id, respond = std::move(respond)](
      std::expected<child_status, util::error> granted) {
      if (!granted)
        return respond(granted.error());
      if (!registered_actors_.contains(id))
        runtime::state_machine_actor::post(
          owner_.ctrl(), [this, id] { replica_.release_claim(id); });
      respond({}, name_info{std::move(granted->name), std::move(granted->node),
                            granted->token});
    });
}

void name_registrar::release_registered_actors() {
  for (const auto& [id, actor] : std::exchange(registered_actors_, {}))
    caf_compat::unexpose_actor(owner_.system(), id);
}

} // namespace swactor::node_impl
