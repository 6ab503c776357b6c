#include "controller/commit_queue.hpp"

#include "util/assert.hpp"
#include "util/codec.hpp"

#include <algorithm>
#include <functional>

namespace swactor::controller {

namespace {

std::optional<protocol::reliable_channel>& get_channel(node_entry& node,
                                                       session_kind kind) {
  return kind == session_kind::host ? node.host.channel : node.registry.channel;
}

} // namespace

void commit_queue::send_response(const reply_address& requester,
                                 protocol::command_result&& result) {
  auto* node = nodes_.find_requester(requester);
  if (node == nullptr)
    return;
  auto& queue = store_error_ && !requester.skips_commit
                  ? node->registry.blocked_responses
                  : node->registry.responses;
  queue.emplace_back(
    protocol::response{requester.request_id, std::move(result)});
}

void commit_queue::flush_changes() {
  if (store_error_) {
    for (auto& [key, value] : std::exchange(staged_changes_, {}))
      blocked_changes_.insert_or_assign(std::move(key), std::move(value));
  } else if (std::exchange(needs_quorum_check_, false)
             || !staged_changes_.empty()) {
    SWACTOR_ASSERT(blocked_changes_.empty());
    outstanding_writes_.emplace_back();
    context_.output.write(std::exchange(staged_changes_, {}));
  }
}

void commit_queue::send_chunk(node_entry& node, session_kind kind,
                              std::string chunk, bool is_response) {
  // The chunk would overtake a staged change.
  SWACTOR_ASSERT(staged_changes_.empty());
  auto& channel = get_channel(node, kind);
  if (!channel)
    return;
  if (outstanding_writes_.empty() || store_error_)
    return channel->push(std::move(chunk));
  channel->reserve_backlog(chunk.size());
  outstanding_writes_.back().push_back({node.name, kind,
                                        channel->get_session_id(),
                                        std::move(chunk), is_response});
}

void commit_queue::flush_messages() {
  for (auto& node : nodes_.get_entries()) {
    for (auto& chunk : node.host.commands.take_chunks())
      send_chunk(node, session_kind::host, std::move(chunk));
    auto& registry = node.registry;
    if (auto update = std::exchange(registry.revocations, std::nullopt))
      send_chunk(node, session_kind::registry,
                 util::encode(
                   std::vector<protocol::leader_to_registry_message>{*update}));
    // A response follows all earlier name changes, and so a complete snapshot.
    if (registry.responses.empty()
        || (context_.has_resumed && registry.feed.get_snapshot_cursor()))
      continue;
    protocol::chunk_writer<protocol::leader_to_registry_message> writer;
    for (const auto& response : std::exchange(registry.responses, {}))
      writer.append(response);
    for (auto& chunk : writer.take_chunks())
      send_chunk(node, session_kind::registry, std::move(chunk), true);
  }
}

void commit_queue::send_frames() {
  for (auto& node : nodes_.get_entries()) {
    if (!node.is_reachable)
      continue;
    for (auto kind : {session_kind::host, session_kind::registry})
      if (auto& channel = get_channel(node, kind))
        if (auto bytes = channel->flush(context_.now))
          context_.output.send(node.name, kind, std::move(*bytes));
  }
}

time_point commit_queue::get_next_deadline() const {
  auto deadline = never;
  for (const auto& node : nodes_.get_entries())
    if (node.is_reachable)
      deadline = std::min(
        {deadline, node.registry.channel->get_next_deadline(),
         node.host.channel ? node.host.channel->get_next_deadline() : never});
  return deadline;
}

void commit_queue::on_committed() {
  SWACTOR_ASSERT(!outstanding_writes_.empty());
  for (auto& message : outstanding_writes_.front())
    release_message(message);
  outstanding_writes_.pop_front();
}

void commit_queue::set_store_error(util::error cause) {
  bool had_error = static_cast<bool>(store_error_);
  store_error_ = std::move(cause);
  if (had_error == static_cast<bool>(store_error_))
    return;
  for (auto& node : nodes_.get_entries()) {
    auto& registry = node.registry;
    auto& source = had_error ? registry.blocked_responses : registry.responses;
    auto& target = had_error ? registry.responses : registry.blocked_responses;
    target.append_range(std::views::as_rvalue(source));
    source.clear();
  }
  if (had_error) {
    auto later_changes = std::exchange(staged_changes_, {});
    for (auto& [key, value] : std::exchange(blocked_changes_, {}))
      stage_change({key, std::move(value)});
    staged_changes_.append_range(std::views::as_rvalue(later_changes));
    require_quorum_check();
    return;
  }
  for (auto& messages : outstanding_writes_) {
    for (auto& message : messages)
      if (!message.is_response)
        release_message(message);
    std::erase_if(messages, std::not_fn(&deferred_message::is_response));
  }
}

void commit_queue::release_message(deferred_message& message) {
  auto* node = nodes_.find_entry(message.node);
  if (node == nullptr)
    return;
  if (auto& channel = get_channel(*node, message.kind);
      channel && channel->get_session_id() == message.session)
    channel->push_reserved(std::move(message.chunk));
}

} // namespace swactor::controller
