#include "node/registry_actor.hpp"

#include "caf_compat/core.hpp"
#include "node/host_inbox.hpp"
#include "node/node_access_control.hpp"
#include "runtime/error.hpp"
#include "runtime/name_table.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/shared_string.hpp"

namespace swactor::node_impl {

namespace {

runtime::binding_traits make_binding_traits(const protocol::name_entry& entry) {
  const auto& [actor_id, interface] = entry.endpoint;
  return {entry.status.node, entry.incarnation,
          actor_id != 0 ? std::optional{interface} : std::nullopt,
          entry.status.is_supervisor()};
}

} // namespace

registry_actor::registry_actor(caf::actor_config& config,
                               std::shared_ptr<node_context> context)
  : node_actor(config, std::move(context), worker::node_component::registry),
    replica_(*this, node->self, node->timers) {
  node->env->names.set_lease(node->timers.lease);
  replica_.set_leader({}, "the node has just started", boot_clock::now());
}

void registry_actor::sync_names(inbox_ref<host_inbox> host, uint32_t slot,
                                fencing_token token) {
  router_.sync_replica([host = std::move(host), slot, token] {
    host.post(&host_inbox::on_names_synced, slot, token);
  });
}

void registry_actor::publish_name(
  const std::string& name, const std::optional<protocol::name_entry>& entry) {
  replica_.publish_name(name, entry ? &*entry : nullptr);
  watchers_.notify_watchers(name);
}

void registry_actor::set_leader(const std::string& leader,
                                const std::string& no_leader_reason) {
  auto now = boot_clock::now();
  replica_.set_leader(leader, no_leader_reason, now);
  if (!early_frame_ || early_frame_->first.member.name != leader)
    return;
  auto [sender, bytes] = *std::exchange(early_frame_, std::nullopt);
  try {
    if (replica_.on_frame(leader, bytes, now))
      leader_ = std::move(sender);
  } catch (const util::error_exception&) {
    // The leader resends the frame, and `on_packet` reports that copy.
  }
}

void registry_actor::on_link_up(const std::string& node_name) {
  node->env->names.relink(node_name);
}

void registry_actor::on_link_down(const std::string& node_name) {
  fail_requests_to(node_name);
}

void registry_actor::shut_down() {
  replica_.close();
  history_.advance(never);
  quit_actor();
  registrar_.release_registered_actors();
  watchers_.clear();
  leader_ = {};
  early_frame_.reset();
}

caf::message_handler registry_actor::get_extra_handlers() {
  caf::message_handler name_handlers{
    [this](register_atom, const std::string& name, const any_actor& actor) {
      registrar_.register_name(name, actor);
    },
    [this](register_atom, const std::string& name, const caf::actor& actor) {
      registrar_.register_name(name, any_actor{actor});
    },
    [this](unregister_atom, const std::string& name) {
      router_.send_to_leader(protocol::release_request{name},
                             [respond = make_responder()](const auto& result) {
                               respond(result.error_or({}));
                             });
    },
    [this](lookup_atom, const std::string& name) {
      look_up_name(name, make_responder());
    },
    [this](lookup_atom, consistent_atom, const std::string& name) {
      router_.send_to_leader(
        protocol::sync_request{},
        [this, name, respond = make_responder()](const auto& result) {
          result ? look_up_name(name, respond) : respond(result.error());
        });
    },
    [this](list_atom) { make_responder()({}, node->env->names.list()); },
    [this](list_atom, const std::string& prefix) {
      make_responder()({}, node->env->names.list(prefix));
    },
    [this](watch_atom, const std::string& name, const caf::actor& watcher) {
      watchers_.add_watch(name, caf::actor_cast<handle>(watcher));
    },
    [this](watch_atom, const std::string& name, const handle& watcher) {
      watchers_.add_watch(name, watcher);
    },
    [this](unwatch_atom, const std::string& name, const handle& watcher) {
      watchers_.remove_watch(name, caf::actor_cast<caf::actor_addr>(watcher));
    },
    [this](unwatch_atom, const std::string& name, const caf::actor& watcher) {
      watchers_.remove_watch(name, watcher.address());
    },
    [this](observe_atom, const caf::actor& observer) {
      if (observer)
        node->env->events.add(caf::actor_cast<handle>(observer));
    },
    [this](observe_atom, const handle& observer) {
      if (observer)
        node->env->events.add(observer);
    },
  };
  return name_handlers.or_else(router_.get_handlers());
}

void registry_actor::on_packet(const std::string& sender_name,
                               topic packet_topic, const std::string& bytes,
                               time_point now) {
  if (packet_topic != topic::registry)
    return;
  auto sender = get_sender_endpoint(sender_name);
  if (replica_.on_frame(sender_name, bytes, now))
    leader_ = std::move(sender);
  else
    early_frame_.emplace(std::move(sender), bytes);
}

void registry_actor::revoke_keys(const std::vector<std::string>& fingerprints) {
  node->access->revoke_keys(fingerprints);
}

time_point registry_actor::report_key(time_point now) {
  if (now < next_key_report_)
    return next_key_report_;
  auto identity = node->access->get_identity();
  if (identity)
    replica_.report_key(identity->certificate.key_fingerprint);
  return next_key_report_ = identity ? now + std::chrono::seconds{1} : never;
}

time_point registry_actor::advance_state(time_point now) {
  auto next_report = report_key(now);
  set_child_count(replica_.get_peak_name_count());
  replica_.advance(now);
  node->health.is_current = replica_.is_current();
  if (replica_.is_current() && !std::exchange(has_joined_, true))
    node->lifecycle.update([](auto& progress) { progress.has_started = true; });
  return std::min(
    {replica_.get_next_deadline(), history_.advance(now), next_report});
}

void registry_actor::look_up_name(const std::string& name,
                                  const runtime::responder& respond) {
  auto found = detail::find_typed_instance<caf::actor>(node->env->names, name);
  if (found)
    respond({}, *found);
  else
    respond(runtime::from_caf_error(found.error(), errc::unknown_name));
}

void registry_actor::send(std::string bytes) {
  send_packet(leader_, topic::registry, std::move(bytes));
}

void registry_actor::on_name_changed(const std::string& name,
                                     const protocol::name_entry* entry) {
  auto& names = node->env->names;
  if (entry == nullptr) {
    names.erase(name);
  } else {
    const auto& status = entry->status;
    names.set(name, {.state = entry->restarts_with_supervisor
                                ? child_state::restarting
                                : status.state,
                     .traits = names.intern(make_binding_traits(*entry)),
                     .remote_id = entry->endpoint.actor_id,
                     .token = status.token,
                     .reason = util::shared_string{status.reason}});
  }
  watchers_.notify_watchers(name);
}

void registry_actor::publish_event(const event& local_event) {
  history_.add_event(local_event, util::get_wall_time_us());
  replica_.publish_event(local_event);
}

void registry_actor::on_event(const event& remote_event) {
  history_.add_event(remote_event, util::get_wall_time_us());
  if (auto& hub = node->env->events; hub.has_observers())
    hub.publish({&remote_event, 1});
}

} // namespace swactor::node_impl
