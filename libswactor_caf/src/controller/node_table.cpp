#include "controller/node_table.hpp"

#include "util/assert.hpp"
#include "util/codec.hpp"
#include "util/strings.hpp"

#include <algorithm>

namespace swactor::controller {

namespace {

/// How long a node that is down keeps its entry. Its record in the directory
/// lasts longer.
constexpr duration down_entry_retention = std::chrono::hours{1};

} // namespace

node_entry& node_table::get_entry(const std::string& name) {
  auto* node = find_entry(name);
  SWACTOR_ASSERT(node != nullptr);
  return *node;
}

node_entry& node_table::get_or_create_entry(const std::string& name) {
  auto [entry, is_new] = entries_.try_emplace(name);
  auto& node = entry->second;
  node.name = name;
  const auto& records = directory_.get_records();
  if (auto record = records.find(name); is_new && record != records.end()) {
    node.member = {name, record->second.address};
    node.capabilities = record->second.capabilities;
    node.down_since = context_.now;
  }
  return node;
}

node_entry* node_table::find_requester(const reply_address& requester) {
  auto* node = find_entry(requester.node);
  bool is_current =
    node != nullptr && node->registry.channel
    && node->registry.channel->get_session_id() == requester.session;
  return is_current ? node : nullptr;
}

protocol::reliable_channel node_table::make_channel(uint64_t serial) const {
  return {{context_.config.self.incarnation, context_.epoch, serial},
          2 * context_.config.timers.get_tick_interval()};
}

void node_table::mark_reachable(node_entry& node,
                                const coordination::member& member,
                                store::change_list& changes) {
  node.member = member;
  node.is_reachable = true;
  node.is_forgotten = false;
  record_node(node, nullptr, changes);
  node.registry = {};
  node.registry.channel = make_channel(++last_registry_serial_);
  // An empty chunk opens the session.
  node.registry.channel->push(
    util::encode(std::vector<protocol::leader_to_registry_message>{}));
  if (node.host.channel)
    node.host.channel->rewind();
}

void node_table::mark_suspected(node_entry& node) const {
  node.is_reachable = false;
  node.down_since = context_.now;
  node.registry.channel.reset();
}

node_entry& node_table::start_lease(const coordination::lease& lease,
                                    store::change_list& changes) {
  auto& node = get_or_create_entry(lease.holder.name);
  if (!node.is_reachable) {
    node.member = lease.holder;
    node.down_since = context_.now;
  }
  node.lease = lease;
  node.is_forgotten = false;
  record_node(node, nullptr, changes);
  node.host.partial_inventory = {};
  node.host.first_inventory_time = never;
  node.host.channel = make_channel(std::to_underlying(lease.id));
  node.host.channel->push(util::encode(std::vector<protocol::host_command>{}));
  return node;
}

void node_table::record_node(const node_entry& node,
                             const capabilities* offered,
                             store::change_list& changes) {
  if (context_.is_single_node())
    return;
  directory_.record_node(node.member, offered, changes);
  directory_.evict_excess(
    [this](const std::string& name) { return is_down(name); }, changes);
}

bool node_table::is_down(const std::string& name) const {
  const auto* node = find_entry(name);
  return node == nullptr || node->is_down();
}

std::expected<bool, util::error>
node_table::forget_node(const std::string& name, store::change_list& changes) {
  if (!is_down(name))
    return std::unexpected{
      util::error{errc::refused,
                  "cannot forget node {}: it is connected or holds a lease; "
                  "stop it, and wait for the lease to end",
                  quote(name)}};
  if (std::ranges::contains(voters_, name, &voter_status::name))
    return std::unexpected{
      util::error{errc::refused,
                  "cannot forget node {}: it is a voter; run "
                  "'swactorctl voters remove' first",
                  quote(name)}};
  bool was_known = directory_.forget_node(name, changes);
  if (auto* node = find_entry(name))
    was_known = !std::exchange(node->is_forgotten, true) || was_known;
  return was_known;
}

util::error node_table::make_unknown_node_error(const std::string& name) const {
  std::vector<std::string_view> names{
    std::from_range, std::views::keys(directory_.get_records())};
  return {errc::unknown_name, "there is no node {}{}", quote(name),
          util::format_suggestion(name, names)};
}

bool node_table::is_expired(const node_entry& node) const {
  return node.is_down()
         && (node.is_forgotten
             || context_.now - node.down_since > down_entry_retention);
}

void node_table::erase_expired_entries(
  const std::set<const std::string*>& referenced) {
  std::erase_if(entries_, [&](const auto& entry) {
    return is_expired(entry.second) && !referenced.contains(&entry.second.name);
  });
}

void node_table::check_voter_strategies(const child_spec& spec) const {
  const auto* supervisor = spec.supervisor();
  if (supervisor == nullptr)
    return;
  const auto& strategy = supervisor->options().strategy;
  auto keyword = util::normalize_keyword(
    context_.config.validation.strategies.canonical(strategy));
  for (const auto& voter : voters_)
    if (const auto* node = find_entry(voter.name);
        node != nullptr && node->advertisement
        && !std::ranges::contains(node->capabilities.strategies, keyword,
                                  util::normalize_keyword))
      throw util::error_exception{
        errc::invalid_spec,
        "voter {} may become the leader, but lacks the strategy {}",
        quote(voter.name), quote(strategy)};
  for (const auto& child : supervisor->children())
    check_voter_strategies(child);
}

void node_table::append_absent_nodes(std::vector<node_status>& statuses) const {
  for (const auto& [name, record] : directory_.get_records())
    if (!entries_.contains(name))
      statuses.push_back({name, record.address, node_state::down, "is down",
                          record.capabilities});
}

} // namespace swactor::controller
