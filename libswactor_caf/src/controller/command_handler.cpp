#include "controller/command_handler.hpp"

#include "supervision/spec_preparation.hpp"
#include "util/overloaded.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <format>

namespace swactor::controller {

namespace {

/// A registry with a larger backlog is refused another status.
constexpr size_t max_status_backlog_bytes = size_t{64} << 20;

/// Tells whether a command changes the store, or plans a change to it.
bool is_store_command(const protocol::leader_command& command) {
  return !holds_alternative<protocol::sync_request>(command)
         && !holds_alternative<protocol::status_request>(command)
         && !holds_alternative<protocol::claim_request>(command)
         && !holds_alternative<protocol::release_request>(command)
         && !holds_alternative<protocol::explain_request>(command);
}

} // namespace

void command_handler::execute_command(const reply_address& requester,
                                      protocol::leader_command& command) {
  if (holds_alternative<protocol::status_request>(command))
    return send_cluster_status(requester);
  if (!context_.has_resumed) {
    deferred_commands_.emplace_back(requester, std::move(command));
    return;
  }
  auto* node = components_.nodes.find_requester(requester);
  if (node == nullptr)
    return;
  auto& commits = components_.commits;
  // A deposed leader must send no response, not even an error.
  commits.require_quorum_check();
  if (context_.is_stopping && is_store_command(command))
    return commits.send_response(
      requester, {util::error{errc::not_running, "the node is stopping"}});
  if (!requester.skips_commit || !is_store_command(command))
    return dispatch_command(*node, requester, command);
  if (const auto& error = commits.get_store_error())
    return commits.send_response(requester, {error});
  // The store error ended while the command was deferred.
  dispatch_command(
    *node, {requester.node, requester.session, requester.request_id}, command);
}

void command_handler::execute_deferred_commands() {
  for (auto& [requester, command] : std::exchange(deferred_commands_, {}))
    execute_command(requester, command);
}

void command_handler::dispatch_command(node_entry& node,
                                       const reply_address& requester,
                                       protocol::leader_command& command) {
  using namespace protocol;
  auto respond = [&]<class Request>(const Request&, result_of<Request> result) {
    components_.commits.send_response(
      requester, to_command_result<Request>(std::move(result)));
  };
  auto& trees = components_.trees;
  auto& names = components_.names;
  auto& drains = components_.drains;
  util::overloaded handlers{
    [&](sync_request& request) { respond(request, {}); },
    [&](status_request&) { send_cluster_status(requester); },
    [&](add_request& request) { add_child(requester, request); },
    [&](remove_request& request) {
      trees.remove_child(request.name,
                         make_child_callback(requester, request.name, true),
                         context_.now);
    },
    [&](stop_request& request) {
      trees.stop_child(request.name,
                       make_child_callback(requester, request.name),
                       context_.now);
    },
    [&](start_request& request) {
      trees.start_child(request.name,
                        make_child_callback(requester, request.name));
    },
    [&](kill_request& request) {
      make_child_callback(requester, request.name)(
        trees.kill_child(request.name, context_.now).error_or({}));
    },
    [&](claim_request& request) {
      respond(request, names.claim_name(node, request.name,
                                        std::move(request.endpoint)));
    },
    [&](release_request& request) {
      respond(request, names.release_name(request.name));
    },
    [&](explain_request& request) {
      respond(request, components_.placer.explain_placement(request.name));
    },
    [&](drain_request& request) { drains.drain_node(requester, request.node); },
    [&](undrain_request& request) {
      respond(request, drains.undrain_node(request.node));
    },
    [&](forget_request& request) {
      respond(request, forget_node(request.node));
    },
    [&](apply_request& request) {
      components_.apply.start_command(requester, request);
    },
    [&](revoke_request& request) {
      respond(request,
              components_.revocations.revoke_key(request.key_fingerprint));
    },
  };
  std::visit(handlers, command);
}

std::function<void(util::error)>
command_handler::make_child_callback(const reply_address& requester,
                                     const std::string& name, bool is_removal) {
  const auto* child =
    context_.is_single_node() ? components_.trees.find_child(name) : nullptr;
  bool is_declared_removal =
    is_removal && child != nullptr && child->is_declared;
  return [this, requester, name, is_declared_removal](util::error error) {
    // Nothing is stored during a shutdown, so nothing may be acknowledged.
    if (context_.is_stopping && !error)
      error =
        util::error{errc::not_running, "the node is stopping; the command "
                                       "may or may not have taken effect"};
    if (is_declared_removal && !error
        && components_.trees.find_child(name) == nullptr)
      components_.reconciler.save_removal(name);
    send_child_status(requester, name, std::move(error));
  };
}

void command_handler::add_child(const reply_address& requester,
                                const protocol::add_request& request) try {
  auto& trees = components_.trees;
  auto spec = protocol::unflatten(request.spec);
  util::value_or_throw(trees.check_added_quota(spec));
  components_.names.check_unclaimed(spec);
  bool is_name_generated = spec.name().empty();
  spec = supervision::prepare_added_spec(
    trees, request.supervisor, std::move(spec), context_.config.validation);
  if (is_name_generated)
    components_.reconciler.save_pool_name_count(
      *trees.find_child(request.supervisor));
  components_.nodes.check_voter_strategies(spec);
  trees.add_child(request.supervisor, spec,
                  [this, requester, name = spec.name()](util::error error) {
                    send_child_status(requester, name, std::move(error));
                  });
} catch (const util::error_exception& exception) {
  components_.commits.send_response(requester, {exception.get_error()});
}

std::expected<void, util::error>
command_handler::forget_node(const std::string& name) {
  auto was_known = components_.nodes.forget_node(
    name, components_.commits.get_staged_changes());
  if (!was_known.has_value())
    return std::unexpected{std::move(was_known).error()};
  bool was_drained = components_.drains.erase_drain(name);
  components_.placer.erase_expired_nodes();
  if (*was_known || was_drained)
    return {};
  return std::unexpected{components_.nodes.make_unknown_node_error(name)};
}

void command_handler::send_cluster_status(const reply_address& requester) {
  const auto& registry = components_.nodes.get_entry(requester.node).registry;
  // Each status is as large as the trees, so the queued ones are bounded.
  auto is_status = [](const protocol::leader_to_registry_message& message) {
    return holds_alternative<cluster_status>(
      get<protocol::response>(message).body);
  };
  auto backlog_bytes = registry.channel->get_backlog_bytes()
                       + std::ranges::count_if(registry.responses, is_status)
                           * components_.trees.get_quota_usage().child_count
                           * sizeof(child_status);
  if (backlog_bytes > max_status_backlog_bytes)
    return components_.commits.send_response(
      requester,
      {util::error{errc::queue_full, "the leader has {} MiB queued for node {}",
                   backlog_bytes >> 20, quote(requester.node)}});
  components_.commits.send_response(requester, get_status(context_.now));
}

void command_handler::send_child_status(const reply_address& requester,
                                        const std::string& name,
                                        util::error error) {
  auto& commits = components_.commits;
  if (error)
    return commits.send_response(requester, std::move(error));
  if (const auto* child = components_.trees.find_child(name))
    return commits.send_response(
      requester, components_.trees.get_status(*child, context_.now));
  child_status removed_child;
  removed_child.name = name;
  commits.send_response(requester, std::move(removed_child));
}

cluster_status command_handler::get_status(time_point now) const {
  const auto& nodes = components_.nodes;
  cluster_status result{
    context_.config.self.name, {}, {}, nodes.get_voters(), {}};
  for (const auto& node : nodes.get_entries()) {
    if (node.is_forgotten)
      continue;
    auto state =
      node.unavailable_reason.empty() ? node_state::up : node_state::down;
    if (node.is_reachable && node.advertisement
        && components_.drains.is_draining(node))
      state = node_state::draining;
    auto reserved = node.reserved;
    std::erase_if(reserved,
                  [](const auto& entry) { return entry.second == 0; });
    result.nodes.push_back({node.name, node.member.address, state,
                            node.unavailable_reason, node.capabilities,
                            node.load, std::move(reserved)});
  }
  nodes.append_absent_nodes(result.nodes);
  std::ranges::sort(result.nodes, {}, &node_status::name);
  if (!context_.has_resumed) {
    result.problem = std::format(
      "the new leader waits for a report from {}, or for a lease to end",
      util::join(components_.takeover.get_awaited_nodes(now)));
    return result;
  }
  result.trees = components_.trees.get_status(now);
  std::vector<const protocol::name_entry*> node_names;
  components_.names.get_names().for_each(
    [&](const protocol::name_entry& entry) { node_names.push_back(&entry); });
  for (auto& child : protocol::sort_in_tree_order(node_names))
    result.trees.children.push_back(std::move(child));
  return result;
}

} // namespace swactor::controller
