#include "controller/name_publisher.hpp"

#include "util/codec.hpp"

#include <algorithm>
#include <ranges>

namespace swactor::controller {

namespace {

/// Each publication costs a message to every node. So after a burst,
/// publications are spaced by this interval for each node, and grow in size.
constexpr duration publication_interval_per_node =
  std::chrono::microseconds{500};
constexpr int publication_burst_size = 8;

/// More changed children than this are published as a new snapshot.
constexpr size_t max_delta_size = 1 << 15;

/// Smaller snapshot cursors are child ids. The others, minus this value, are
/// slots of the `name_service`.
constexpr uint64_t first_name_cursor = uint64_t{1} << 32;

std::string encode_chunk(protocol::leader_to_registry_message message) {
  std::vector<protocol::leader_to_registry_message> chunk;
  chunk.push_back(std::move(message));
  return util::encode(chunk);
}

/// A `lagged` event represents all the events that were dropped.
uint64_t get_represented_count(const event& occurrence) {
  return occurrence.kind == event_kind::lagged ? occurrence.lost : 1;
}

} // namespace

auto name_publisher::get_subscribers() {
  return std::views::filter(nodes_.get_entries(), [](const node_entry& node) {
    return node.registry.channel && node.names.has_snapshot();
  });
}

void name_publisher::add_event(event occurrence) {
  events_.push_back(std::move(occurrence));
  if (events_.size() > protocol::max_event_batch_size) {
    dropped_event_count_ += get_represented_count(events_.front());
    events_.pop_front();
  }
}

time_point name_publisher::get_next_deadline() const {
  if (changed_children_.empty() && !names_.has_changed_names()
      && events_.empty())
    return never;
  return throttle_time_
         - publication_burst_size * publication_interval_per_node
             * std::ssize(nodes_.get_entries());
}

void name_publisher::publish_if_due() {
  // A response must follow the earlier changes, and is never throttled.
  auto is_waiting = [](const node_entry& node) {
    return node.registry.channel
           && (!node.registry.responses.empty()
               || (node.names.has_snapshot()
                   && node.registry.feed.get_snapshot_cursor()));
  };
  if (context_.now >= get_next_deadline())
    throttle_time_ =
      std::max(throttle_time_, context_.now)
      + publication_interval_per_node * std::ssize(nodes_.get_entries());
  else if (std::ranges::none_of(nodes_.get_entries(), is_waiting))
    return;
  publish_name_changes();
  stream_snapshots();
  publish_events();
}

void name_publisher::publish_name_changes() {
  bool is_bulk_change = changed_children_.size() > max_delta_size;
  if (is_bulk_change)
    for (auto id : std::exchange(changed_children_, {}))
      assignments_[id].has_unpublished_change = false;
  auto chunks = encode_name_changes();
  for (auto& node : get_subscribers()) {
    auto& feed = node.registry.feed;
    if (is_bulk_change)
      feed.restart_snapshot();
    for (const auto& chunk : chunks) {
      if (feed.try_send(*node.registry.channel, chunk.size()))
        commits_.send_chunk(node, session_kind::registry, chunk);
      else
        feed.restart_snapshot();
    }
  }
}

void name_publisher::stream_snapshots() {
  struct encoded_batch {
    std::string chunk;
    std::optional<uint64_t> next_cursor;
  };
  // Registries at the same cursor share the cost of encoding.
  std::map<uint64_t, encoded_batch> by_cursor;
  for (auto& node : get_subscribers()) {
    while (!node.registry.channel->is_saturated()) {
      auto cursor = node.registry.feed.get_snapshot_cursor();
      if (!cursor)
        break;
      auto [entry, is_new] = by_cursor.try_emplace(*cursor);
      auto& batch = entry->second;
      if (is_new) {
        batch.next_cursor = cursor;
        batch.chunk = encode_snapshot_batch(batch.next_cursor);
      }
      commits_.send_chunk(node, session_kind::registry, batch.chunk);
      node.registry.feed.set_snapshot_cursor(batch.next_cursor);
    }
  }
}

void name_publisher::publish_events() {
  if (dropped_event_count_ > 0)
    events_.push_front({.kind = event_kind::lagged,
                        .lost = std::exchange(dropped_event_count_, 0)});
  uint64_t event_count = 0;
  for (const auto& occurrence : events_)
    event_count += get_represented_count(occurrence);
  auto chunk = events_.empty()
                 ? std::string{}
                 : encode_chunk(protocol::event_batch{
                     {std::from_range, std::views::as_rvalue(events_)}});
  events_.clear();
  for (auto& node : get_subscribers()) {
    auto& feed = node.registry.feed;
    if (!feed.try_send(*node.registry.channel, chunk.size())) {
      feed.count_dropped_events(event_count);
      continue;
    }
    if (auto dropped_count = feed.take_dropped_event_count())
      commits_.send_chunk(
        node, session_kind::registry,
        encode_chunk(protocol::event_batch{
          {{.kind = event_kind::lagged, .lost = dropped_count}}}));
    if (!chunk.empty())
      commits_.send_chunk(node, session_kind::registry, chunk);
  }
}

std::vector<std::string> name_publisher::encode_name_changes() {
  std::vector<std::string> chunks;
  protocol::names_update batch;
  auto close_batch = [&](size_t min_size) {
    if (batch.entries.size() + batch.erased.size() >= min_size)
      chunks.push_back(encode_chunk(std::exchange(batch, {})));
  };
  for (auto id : std::exchange(changed_children_, {})) {
    assignments_[id].has_unpublished_change = false;
    append_child_entry(id, batch);
    close_batch(protocol::max_batch_size);
  }
  for (const auto& name : names_.take_changed_names()) {
    if (const auto* entry = names_.get_names().find(name))
      batch.entries.push_back(*entry);
    else if (trees_.find_child(name) == nullptr)
      batch.erased.push_back(name);
    close_batch(protocol::max_batch_size);
  }
  close_batch(1);
  return chunks;
}

std::string
name_publisher::encode_snapshot_batch(std::optional<uint64_t>& cursor) const {
  const auto& names = names_.get_names();
  auto index = cursor.value_or(0);
  protocol::names_update batch{.begins_snapshot = index == 0};
  while (batch.entries.size() < protocol::max_batch_size
         && !batch.ends_snapshot) {
    if (index < assignments_.get_slot_count()) {
      append_child_entry(static_cast<supervision::child_id>(index++), batch);
    } else if (index < first_name_cursor) {
      index = first_name_cursor;
    } else if (index - first_name_cursor < names.get_slot_count()) {
      if (const auto& entry =
            names[static_cast<util::slot_index>(index++ - first_name_cursor)];
          !entry.get_key().empty())
        batch.entries.push_back(entry);
    } else {
      batch.ends_snapshot = true;
    }
  }
  cursor = batch.ends_snapshot ? std::nullopt : std::optional{index};
  return encode_chunk(std::move(batch));
}

void name_publisher::append_child_entry(supervision::child_id id,
                                        protocol::names_update& batch) const {
  const auto& child = trees_.get_child(id);
  if (child.start_index == 0)
    return;
  auto& entry = batch.entries.emplace_back(
    trees_.get_status(child, context_.now),
    protocol::name_entry::source::cluster_tree, child.start_index);
  entry.restarts_with_supervisor =
    is_inactive(child.state) && trees_.restarts_with_supervisor(child);
  if (child.generation != generation{})
    entry.restart_state =
      util::encode(trees_.get_restart_state(child, context_.now));
  if (child.state == child_state::running && !child.supervisor) {
    entry.incarnation = assignments_[id].incarnation;
    entry.endpoint = assignments_[id].endpoint;
  }
}

} // namespace swactor::controller
