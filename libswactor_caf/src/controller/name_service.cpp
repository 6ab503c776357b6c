#include "controller/name_service.hpp"

#include "protocol/name_errors.hpp"
#include "supervision/replicas.hpp"
#include "supervision/spec_validator.hpp"

#include <algorithm>
#include <ranges>

namespace swactor::controller {

namespace {

/// Tells whether `entry` is a live actor or task of a node-scoped tree.
bool is_counted_as_load(const protocol::name_entry& entry) {
  return entry.origin == protocol::name_entry::source::node_tree
         && !entry.status.is_supervisor()
         && supervision::has_instance(entry.status.state);
}

} // namespace

void name_service::on_session_opened(node_entry& node,
                                     util::incarnation incarnation) {
  if (node.member.incarnation != incarnation)
    erase_node_names(node);
  node.names.partial_snapshot_.clear();
  node.names.has_snapshot_ = false;
}

void name_service::on_names_update(node_entry& node,
                                   protocol::names_update& update) {
  // A snapshot takes effect atomically, so that no claim is vacant in between.
  if (auto& state = node.names; !state.has_snapshot_) {
    state.partial_snapshot_.append_range(std::views::as_rvalue(update.entries));
    if (!update.ends_snapshot)
      return;
    update.entries = std::exchange(state.partial_snapshot_, {});
    erase_node_names(node);
    state.has_snapshot_ = true;
  }
  for (const auto& name : update.erased)
    if (const auto* existing = names_.find(name);
        existing != nullptr && existing->owner == &node)
      erase_name(name);
  for (auto& entry : update.entries) {
    if (entry.origin == protocol::name_entry::source::cluster_tree)
      continue;
    // A claim from before a partition yields to a child or to a later claim.
    const auto* existing = names_.find(entry.status.name);
    if (entry.origin == protocol::name_entry::source::node_tree
        || (trees_.find_child(entry.status.name) == nullptr
            && (existing == nullptr
                || existing->status.token < entry.status.token)))
      insert_name(node, std::move(entry));
  }
}

void name_service::on_unregister(const protocol::unregister_name& message) {
  if (const auto* existing = names_.find(message.name);
      existing != nullptr && existing->status.token == message.token)
    erase_name(message.name);
}

std::expected<child_status, util::error>
name_service::claim_name(node_entry& node, const std::string& name,
                         protocol::actor_endpoint endpoint) {
  if (auto error_text = supervision::get_name_error(name); !error_text.empty())
    return std::unexpected{
      util::error{errc::invalid_argument, "{}: {}", quote(name), error_text}};
  if (trees_.find_child(name) != nullptr)
    return std::unexpected{protocol::make_supervised_name_error(name)};
  if (const auto* existing = names_.find(name)) {
    if (existing->owner == &node
        && existing->endpoint.actor_id == endpoint.actor_id)
      return existing->status;
    return std::unexpected{protocol::make_name_taken_error(existing->status)};
  }
  protocol::name_entry entry{.incarnation = node.member.incarnation,
                             .endpoint = std::move(endpoint)};
  entry.status.name = name;
  entry.status.state = child_state::running;
  entry.status.node = node.name;
  entry.status.token = tokens_.allocate_token();
  auto granted = entry.status;
  insert_name(node, std::move(entry));
  return granted;
}

std::expected<void, util::error>
name_service::release_name(const std::string& name) {
  const auto* existing = names_.find(name);
  if (existing == nullptr && trees_.find_child(name) == nullptr)
    return std::unexpected{util::error{
      errc::unknown_name, "name {} is not registered", quote(name)}};
  if (existing == nullptr
      || existing->origin != protocol::name_entry::source::claim)
    return std::unexpected{protocol::make_supervised_name_error(name)};
  erase_name(name);
  return {};
}

void name_service::check_unclaimed(const child_spec& spec) const {
  supervision::for_each_replica(spec, [this](const child_spec& replica) {
    if (const auto* existing = names_.find(replica.name()))
      throw util::error_exception{
        protocol::make_name_taken_error(existing->status)};
  });
  if (const auto* supervisor = spec.supervisor())
    for (const auto& child : supervisor->children())
      check_unclaimed(child);
}

void name_service::insert_name(node_entry& owner,
                               protocol::name_entry&& entry) {
  erase_name(entry.get_key());
  owner.load += is_counted_as_load(entry) ? 1 : 0;
  ++owner.names.name_count_;
  mark_changed(entry.status.name);
  names_.insert({std::move(entry), &owner});
}

void name_service::erase_name(std::string_view name) {
  auto index = names_.find_index(name);
  if (index == util::invalid_index)
    return;
  auto erased = names_.extract(index);
  erased.owner->load -= is_counted_as_load(erased) ? 1 : 0;
  --erased.owner->names.name_count_;
  mark_changed(std::move(erased.status.name));
}

void name_service::erase_node_names(node_entry& owner) {
  if (owner.names.name_count_ > 0)
    names_.for_each([&](const owned_name& entry) {
      if (entry.owner == &owner)
        erase_name(entry.get_key());
    });
}

std::vector<std::string> name_service::take_changed_names() {
  std::ranges::sort(changed_names_);
  auto duplicates = std::ranges::unique(changed_names_);
  changed_names_.erase(duplicates.begin(), duplicates.end());
  return std::exchange(changed_names_, {});
}

} // namespace swactor::controller
