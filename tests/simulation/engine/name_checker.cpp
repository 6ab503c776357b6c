#include "coordination/ids.hpp"
#include "simulation/engine/simulated_cluster.hpp"

#include <format>

namespace swactor::sim {

namespace {

std::string get_node_scoped_name(const simulated_node& node) {
  return std::format("own@{}", node.name);
}

fencing_token get_token(const protocol::name_entry* entry) {
  return entry != nullptr ? entry->status.token : fencing_token{};
}

} // namespace

bool name_checker::granted_claim::is_held() const {
  return !is_released && holder->is_alive();
}

bool name_checker::granted_claim::is_protected_by_lease() const {
  return is_held() && lease != coordination::lease_id{}
         && holder->get_valid_lease() == lease;
}

worker::registry_replica::callback
name_checker::on_request(node_process& requester,
                         const protocol::leader_command& command) {
  if (holds_alternative<protocol::sync_request>(command))
    return make_lookup_check(requester);
  const auto* request = std::get_if<protocol::claim_request>(&command);
  if (request == nullptr)
    return {};
  claimed_names_.insert(request->name);
  granted_claim claim{&requester,
                      request->name,
                      request->endpoint.actor_id,
                      {},
                      requester.get_valid_lease()};
  return [this, claim](const protocol::command_result& result) mutable {
    auto error = get_error(result);
    auto is_named_holder = [&error](const simulated_node& node) {
      return error.message.contains(quote(node.name));
    };
    if (error.code == errc::name_taken
        && std::ranges::none_of(cluster_.nodes, is_named_holder))
      throw violation{"unique holder",
                      "the rejected claim of {} does not identify the holder",
                      claim.name};
    if (error)
      return;
    claim.token = std::get<child_status>(result).token;
    on_granted(claim);
  };
}

void name_checker::on_granted(granted_claim claim) {
  // The batch that delivered the response may also have reassigned the name.
  claim.is_released =
    get_token(claim.holder->registry.machine.find_name(claim.name))
    != claim.token;
  for (const auto& other : granted_claims)
    if (other.name == claim.name
        && (other.token == claim.token
            || (other.is_protected_by_lease()
                && claim.is_protected_by_lease())))
      throw violation{"unique holder", "{} is granted to {} and to {}",
                      claim.name, other.holder->get_name(),
                      claim.holder->get_name()};
  granted_claims.push_back(std::move(claim));
}

worker::registry_replica::callback
name_checker::make_lookup_check(node_process& requester) {
  using presence = child_model::presence;
  std::vector<std::pair<const child_model*, presence>> children;
  for (const auto& [name, child] : cluster_.tree_invariants.children)
    if (child.existence == presence::removed
        || (child.existence == presence::present && child.rank == SIZE_MAX
            && tree_checker::is_persistent(child)))
      children.emplace_back(&child, child.existence);
  return [this, &replica = requester.registry.machine, children,
          claim_count =
            granted_claims.size()](const protocol::command_result& result) {
    if (get_error(result))
      return;
    for (size_t i = 0; i < claim_count; ++i)
      if (const auto& claim = granted_claims[i];
          claim.is_protected_by_lease()
          && get_token(replica.find_name(claim.name)) != claim.token)
        throw violation{"consistent lookup", "{} is not found", claim.name};
    for (auto [child, expected_presence] : children)
      if (replica.find_name(child->spec.name) != nullptr
            ? expected_presence == presence::removed
            : tree_checker::is_persistent(*child)
                && !child->matches_self_or_ancestor(
                  &child_model::is_removal_requested)
                && !child->matches_self_or_ancestor([](auto& model) {
                     return model.existence == presence::unknown;
                   }))
        throw violation{"consistent lookup", "{}{}", child->spec.name,
                        expected_presence == presence::removed
                          ? " is found"
                          : " is not found"};
  };
}

void name_checker::release_claim(granted_claim& claim) {
  claim.holder->registry.post([this, &claim] {
    cluster_.trace(claim.holder->get_name(), "releases {}", claim.name);
    claim.is_released = true;
    claim.holder->registry.machine.release_claim(claim.name, claim.actor_id);
  });
}

void name_checker::toggle_node_scoped_name(node_process& process) {
  process.registry.post([&process] {
    protocol::name_entry entry{.origin =
                                 protocol::name_entry::source::node_tree};
    auto name = entry.status.name = get_node_scoped_name(process.node);
    entry.status.supervisor = "unlisted";
    entry.status.token = fencing_token{process.cluster.rng.next()};
    auto& replica = process.registry.machine;
    replica.publish_name(name,
                         replica.find_name(name) != nullptr ? nullptr : &entry);
  });
}

void name_checker::on_name_changed(node_process& process,
                                   const std::string& name,
                                   const protocol::name_entry* entry) {
  for (auto& claim : granted_claims) {
    if (claim.holder != &process || claim.is_released || claim.name != name
        || claim.token == get_token(entry))
      continue;
    if (claim.is_protected_by_lease())
      throw violation{"unique holder",
                      "{} loses {} though its lease has not ended",
                      process.get_name(), name};
    cluster_.record_event(process.get_name(), "claim lost");
    claim.is_released = true;
  }
}

std::optional<violation>
name_checker::find_violation(const tree_status& status) {
  std::map<std::string, fencing_token> tokens;
  for (const auto& name : claimed_names_)
    tokens[name] = {};
  for (const auto& claim : granted_claims)
    if (claim.is_held()
        && std::exchange(tokens[claim.name], claim.token) != fencing_token{})
      return violation{"unique holder", "{} has two holders", claim.name};
  for (const auto& node : cluster_.nodes) {
    auto name = get_node_scoped_name(node);
    tokens[name] = get_token(
      node.process ? node.process->registry.machine.find_name(name) : nullptr);
  }
  for (const auto& node : cluster_.nodes) {
    if (node.process == nullptr)
      continue;
    const auto& replica = node.process->registry.machine;
    if (!replica.is_current())
      return violation{"replica convergence", "{} has a stale replica",
                       node.name};
    for (const auto& [name, token] : tokens)
      if (get_token(replica.find_name(name)) != token)
        return violation{"replica convergence", "{} has the wrong token for {}",
                         node.name, name};
    auto get_compared_fields = [](const child_status& child) {
      return std::tie(child.name, child.state, child.node, child.token);
    };
    auto replica_children = replica.get_trees();
    auto [replica_entry, leader_entry] =
      std::ranges::mismatch(replica_children, status.children, {},
                            get_compared_fields, get_compared_fields);
    if (replica_entry != replica_children.end())
      return violation{"replica convergence",
                       "{} lists {} as {}, unlike the leader", node.name,
                       replica_entry->name, name_of(replica_entry->state)};
    if (leader_entry != status.children.end())
      return violation{"replica convergence", "{} lacks {}", node.name,
                       leader_entry->name};
  }
  return std::nullopt;
}

} // namespace swactor::sim
