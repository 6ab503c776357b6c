#include "node/command_router.hpp"

#include "node/coordination_inbox.hpp"
#include "node/local_status.hpp"
#include "runtime/error.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/overloaded.hpp"
#include "util/qualified_name.hpp"

namespace swactor::node_impl {

namespace {

/// Encodes `result`, or an error if it would not fit in one CAF message.
std::string encode_result(const protocol::command_result& result) {
  constexpr size_t max_response_bytes = size_t{240} << 20;
  auto bytes = util::encode(result);
  if (bytes.size() <= max_response_bytes)
    return bytes;
  return util::encode(protocol::command_result{
    util::error{errc::refused,
                "the response has {} MiB, and the limit is {} MiB; use "
                "'explain' or 'whereis' for single children",
                bytes.size() >> 20, max_response_bytes >> 20}});
}

/// Returns a callback that responds with the child's name or with the error.
command_router::callback make_name_callback(runtime::responder respond) {
  return [respond = std::move(respond)](protocol::command_result&& result) {
    auto child =
      protocol::to_typed_result<protocol::add_request>(std::move(result));
    respond(child.error_or({}), child ? child->name : "");
  };
}

/// Converts a request to the message for the supervisor of node-scoped trees.
/// @throws error_exception if that supervisor cannot execute the request.
constexpr util::overloaded make_supervisor_message{
  [](const protocol::add_request& request) {
    return caf::make_message(add_child_atom_v, request.supervisor,
                             protocol::unflatten(request.spec));
  },
  [](const protocol::remove_request& request) {
    return caf::make_message(remove_child_atom_v, request.name);
  },
  [](const protocol::stop_request& request) {
    return caf::make_message(stop_child_atom_v, request.name);
  },
  [](const protocol::start_request& request) {
    return caf::make_message(start_child_atom_v, request.name);
  },
  [](const protocol::kill_request& request) {
    return caf::make_message(kill_child_atom_v, request.name);
  },
  []<class Request>(const Request& request) -> caf::message {
    throw util::error_exception{
      errc::invalid_argument,
      "the command {} does not apply to the node-scoped name {}", Request::verb,
      quote(protocol::get_target(request))};
  },
};

} // namespace

caf::message_handler command_router::get_handlers() {
  return {
    [this](detail::command_atom, uint32_t version, const std::string& bytes) {
      auto respond = owner_.make_responder();
      if (version != protocol::protocol_version)
        return respond(util::error{errc::refused,
                                   "the node uses protocol version {}, not {}",
                                   protocol::protocol_version, version});
      try {
        execute(util::decode<protocol::command>(bytes),
                [respond](const protocol::command_result& result) {
                  respond({}, encode_result(result));
                });
      } catch (const util::error_exception& cause) {
        respond(cause.get_error());
      }
    },
    [this](add_child_atom, const std::string& supervisor,
           const child_spec& spec) { add_child(supervisor, spec); },
    [this](remove_child_atom, const std::string& name) {
      execute_child_request<protocol::remove_request>(name);
    },
    [this](start_child_atom, const std::string& name) {
      execute_child_request<protocol::start_request>(name);
    },
    [this](stop_child_atom, const std::string& name) {
      execute_child_request<protocol::stop_request>(name);
    },
    [this](kill_child_atom, const std::string& name) {
      execute_child_request<protocol::kill_request>(name);
    },
    [this](status_atom) {
      report_status([respond = owner_.make_responder()](cluster_status status) {
        respond({}, std::move(status.trees));
      });
    },
  };
}

void command_router::forward_to_leader(protocol::leader_command&& command,
                                       callback on_result) {
  replica_.execute(std::move(command), std::move(on_result), boot_clock::now());
  owner_.schedule_advance();
}

void command_router::sync_replica(std::function<void()> on_synced) {
  send_to_leader(protocol::sync_request{}, [on_synced = std::move(on_synced)](
                                             const auto&) { on_synced(); });
}

void command_router::execute(protocol::command command, callback on_result) {
  owner_.schedule_advance();
  util::overloaded handlers{
    [&](protocol::status_request&) { report_status(std::move(on_result)); },
    [&](protocol::whereis_request& request) {
      sync_name(request.name, [this, request, on_result] {
        on_result(locate_name(request.name));
      });
    },
    [&](protocol::call_request& request) {
      sync_name(request.name,
                [this, request, on_result] { call_child(request, on_result); });
    },
    [&](protocol::events_request& request) {
      history_.read_events(request.last_serial, request.timeout,
                           std::move(on_result), boot_clock::now());
    },
    [&](protocol::change_voter_request& request) {
      change_voter(std::move(request), std::move(on_result));
    },
    [&](protocol::claim_request& request) {
      on_result(util::error{
        errc::invalid_argument,
        "name {} must be registered on the node that runs its actor",
        quote(request.name)});
    },
    [&](auto& request) {
      this->route_request(std::move(request), std::move(on_result));
    },
  };
  std::visit(handlers, command);
}

template <std::convertible_to<protocol::leader_command> Request>
void command_router::route_request(Request request, callback on_result) {
  auto target = protocol::get_target(request);
  std::string node_name{util::qualified_name{target}.get_node()};
  if (node_name.empty())
    return forward_to_leader(std::move(request), std::move(on_result));
  if (node_name != node_.self.name)
    return forward_to_node(node_name, std::move(request), std::move(on_result));
  try {
    send_to_node_supervisor(std::string{target},
                            make_supervisor_message(request), on_result);
  } catch (const util::error_exception& cause) {
    on_result(cause.get_error());
  }
}

void command_router::add_child(const std::string& supervisor,
                               const child_spec& spec) {
  auto on_result = make_name_callback(owner_.make_responder());
  // A child of a node-scoped tree may have a closure, which cannot be
  // serialized.
  if (util::qualified_name{supervisor}.get_node() == node_.self.name)
    return send_to_node_supervisor(
      supervisor, caf::make_message(add_child_atom_v, supervisor, spec),
      on_result);
  try {
    execute(protocol::add_request{supervisor, protocol::flatten(spec)},
            on_result);
  } catch (const util::error_exception& cause) {
    on_result({cause.get_error()});
  }
}

template <class Request>
void command_router::execute_child_request(const std::string& name) {
  execute(Request{name}, [respond = owner_.make_responder()](
                           protocol::command_result&& result) {
    respond(protocol::to_typed_result<Request>(std::move(result)).error_or({}));
  });
}

void command_router::forward_to_node(const std::string& node_name,
                                     const protocol::command& command,
                                     callback on_result) {
  auto peer = node_.peers.find(node_name);
  if (!peer)
    return on_result({util::error{errc::unavailable, "no node {} is linked",
                                  quote(node_name)}});
  owner_.send_request(
    peer->registry,
    caf::make_message(detail::command_atom_v, protocol::protocol_version,
                      util::encode(command)),
    forever,
    [on_result](const caf::expected<caf::message>& result) {
      on_result(decode_result(result));
    },
    node_name);
}

void command_router::send_to_node_supervisor(const std::string& name,
                                             caf::message request,
                                             callback on_result) {
  auto supervisor = node_.actors.get_node_supervisor();
  if (node_.config.node_trees.empty())
    return on_result({util::error{
      errc::no_such_child,
      "there is no {}: that node has no trees with scope = \"node\"",
      quote(name)}});
  auto fail_as_stopped = [this, on_result] {
    on_result(
      {util::error{errc::not_running, "the trees of node {} have stopped",
                   quote(node_.self.name)}});
  };
  // A stopping node releases that handle before its registry quits.
  if (!supervisor)
    return fail_as_stopped();
  auto on_response = [this, name, on_result, fail_as_stopped](
                       const caf::expected<caf::message>& result) {
    if (!result && caf_compat::is_receiver_down(result.error()))
      return fail_as_stopped();
    if (!result)
      return on_result(
        {runtime::from_caf_error(result.error(), errc::not_running)});
    child_status subject;
    subject.name = result->match_elements<std::string>()
                     ? result->get_as<std::string>(0)
                     : name;
    if (const auto* entry = replica_.find_name(subject.name))
      subject = entry->status;
    on_result(std::move(subject));
  };
  owner_.send_request(supervisor, std::move(request), forever, on_response);
}

void command_router::change_voter(protocol::change_voter_request request,
                                  callback on_result) {
  auto view = node_.health.get_view();
  if (view.leader.empty())
    return on_result({util::error{errc::no_leader, "there is no leader: {}",
                                  view.no_leader_reason}});
  // Two nodes may each consider the other the leader, so the command is
  // forwarded only once.
  if (view.leader != node_.self.name
      && !std::exchange(request.is_forwarded, true))
    return forward_to_node(view.leader, std::move(request),
                           std::move(on_result));
  // `on_result` holds a response promise, which only this actor may use, so the
  // coordination thread responds through a request to an inline actor.
  auto voter_proxy = caf_compat::make_inline_actor(
    owner_.system(), [node = owner_.node,
                      request](caf_compat::mailbox_element_ptr element, auto*) {
      auto send_response =
        [requester = element->sender,
         id = element->mid.response_id()](const util::error& result) {
          caf_compat::send(
            nullptr, requester,
            caf::make_message(util::encode(protocol::command_result{result})),
            nullptr, id);
        };
      node->post(&coordination_inbox::change_voter, request.node,
                 request.is_added, send_response);
    });
  owner_.send_request(
    voter_proxy, {}, forever,
    [on_result](const auto& result) { on_result(decode_result(result)); });
}

void command_router::report_status(
  std::function<void(cluster_status)> on_status) {
  if (!replica_.is_current())
    return on_status(make_local_status(node_, replica_));
  send_to_leader(protocol::status_request{}, [this, on_status](auto status) {
    on_status(status
                ? *std::move(status)
                : make_local_status(node_, replica_, status.error().message));
  });
}

void command_router::sync_name(const std::string& name,
                               std::function<void()> on_synced) {
  // During a takeover, an entry that still resolves is the best available.
  if (!replica_.is_current()
      && (node_.health.get_view().leader.empty()
          || detail::find_typed_instance<caf::actor>(node_.env->names, name)))
    return on_synced();
  sync_replica(std::move(on_synced));
}

protocol::command_result
command_router::locate_name(const std::string& name) const {
  auto& names = node_.env->names;
  auto found = names.whereis(name);
  if (!found)
    return {runtime::from_caf_error(found.error(), errc::unknown_name)};
  if (auto actor = detail::find_typed_instance<caf::actor>(names, name);
      !actor && actor.error() == errc::unavailable)
    return {runtime::from_caf_error(actor.error(), errc::unavailable)};
  child_status subject;
  subject.name = name;
  subject.state = child_state::running;
  subject.node = found->node;
  subject.token = found->token;
  return subject;
}

void command_router::call_child(const protocol::call_request& request,
                                callback on_result) {
  auto& names = node_.env->names;
  auto target = detail::find_typed_instance<caf::actor>(names, request.name);
  // Unlike the instance's own handle, a ref fails as soon as its node does.
  if (target)
    target =
      detail::get_typed_ref<caf::actor>(names, request.name, {.wait = {}});
  if (!target)
    return on_result(
      {runtime::from_caf_error(target.error(), errc::unknown_name)});
  auto on_response = [on_result,
                      name = request.name](caf::expected<caf::message> result) {
    if (!result) {
      auto cause = runtime::from_caf_error(result.error(), errc::child_failed);
      return on_result({util::error{cause.code, "calling {} failed: {}",
                                    quote(name), cause.message}});
    }
    on_result(result->match_elements<std::string>()
                ? result->get_as<std::string>(0)
                : caf::to_string(*result));
  };
  owner_.send_request(caf::actor_cast<handle>(*target),
                      caf::make_message(request.text), call_timeout,
                      on_response);
}

protocol::command_result
decode_result(const caf::expected<caf::message>& response) try {
  if (!response)
    return {runtime::from_caf_error(response.error(), errc::unreachable)};
  return util::decode<protocol::command_result>(
    response->match_elements<std::string>() ? response->get_as<std::string>(0)
                                            : "");
} catch (const util::error_exception& cause) {
  return {cause.get_error()};
}

} // namespace swactor::node_impl
