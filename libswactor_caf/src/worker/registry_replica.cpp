#include "worker/registry_replica.hpp"

#include "coordination/coordinator.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/name_map.hpp"
#include "util/overloaded.hpp"
#include "util/qualified_name.hpp"

#include <algorithm>

namespace swactor::worker {

namespace {

/// The request id on the wire of the first entry in `sent_commands_`.
constexpr uint64_t first_request_id = 1;

util::error make_leader_lost_error() {
  return util::error{errc::no_leader,
                     "the leader was lost before it answered; the "
                     "command may or may not have taken effect"};
}

} // namespace

registry_replica::registry_replica(effects& output, coordination::member self,
                                   coordination::timing timers)
  : effects_(output), self_(std::move(self)), timers_(timers) {}

void registry_replica::set_leader(std::string leader,
                                  std::string no_leader_reason,
                                  time_point now) {
  no_leader_reason_ = std::move(no_leader_reason);
  if (leader == leader_ && leader_change_time_ != time_point{})
    return;
  leader_ = std::move(leader);
  leader_change_time_ = now;
  // The session remains, since its leader may return without having noticed the
  // change.
  if (is_connected())
    channel_->rewind();
  else
    fail_sent_commands(make_leader_lost_error());
}

bool registry_replica::on_frame(const std::string& sender_name,
                                std::string_view bytes, time_point now) {
  auto frame = util::decode<protocol::frame>(bytes);
  const auto& session = frame.session;
  auto is_later = [&](const protocol::session_id& current) {
    return session.leader != current.leader
           || std::tie(session.epoch, session.serial)
                > std::tie(current.epoch, current.serial);
  };
  if (frame.is_session_start() && sender_name == leader_ && !is_closed_
      && (!channel_ || is_later(channel_->get_session_id())))
    open_session(sender_name, session);
  if (!channel_ || channel_->get_session_id() != session)
    return false;
  channel_->receive<protocol::leader_to_registry_message>(
    frame, now, [&](protocol::leader_to_registry_message& message) {
      std::visit(
        util::overloaded{
          [&](protocol::names_update& update) { apply_update(update, now); },
          [this](protocol::response& response) { handle_response(response); },
          [this](protocol::revocation_update& update) {
            effects_.revoke_keys(update.fingerprints);
          },
          [this](protocol::event_batch& batch) {
            for (const auto& remote_event : batch.events)
              if (!is_local_name(remote_event.child))
                effects_.on_event(remote_event);
          },
        },
        message);
    });
  return true;
}

void registry_replica::open_session(const std::string& sender_name,
                                    const protocol::session_id& session) {
  fail_sent_commands(make_leader_lost_error());
  session_peer_ = sender_name;
  channel_.emplace(session, 2 * timers_.get_tick_interval());
  has_full_snapshot_ = false;
  snapshot_cursor_ = 0;
  unpublished_names_.clear();
  outbox_.clear();
  if (!key_fingerprint_.empty())
    outbox_.emplace_back(protocol::key_report{key_fingerprint_});
}

void registry_replica::report_key(std::string fingerprint) {
  if (fingerprint == key_fingerprint_)
    return;
  key_fingerprint_ = std::move(fingerprint);
  if (channel_)
    outbox_.emplace_back(protocol::key_report{key_fingerprint_});
}

void registry_replica::continue_snapshot(time_point now) {
  constexpr size_t max_scan_count = 1 << 17;
  auto& cursor = *snapshot_cursor_;
  auto end = std::min(entries_.get_slot_count(), cursor + max_scan_count);
  // Each call sends an update, even an empty one: its receipt causes the next.
  while (!channel_->is_saturated()) {
    std::vector<protocol::registry_to_leader_message> message{
      protocol::names_update{}};
    auto& update = get<protocol::names_update>(message.front());
    for (; cursor < end
           && update.entries.size() + update.last_known.size()
                < protocol::max_batch_size;
         ++cursor) {
      const auto& stored = entries_[cursor];
      // The leader's own registry may be new, so all report the supervisors.
      if (stored.is_local)
        update.entries.push_back(stored);
      else if (!stored.restart_state.empty()
               && (session_peer_ == self_.name
                   || stored.status.is_supervisor()))
        update.last_known.push_back({stored, now - stored.received_at});
    }
    update.ends_snapshot = cursor == entries_.get_slot_count();
    channel_->push(util::encode(message));
    if (update.ends_snapshot)
      return snapshot_cursor_.reset();
    if (cursor == end)
      return;
  }
}

bool registry_replica::is_local_name(std::string_view name) const {
  util::qualified_name parsed{name};
  return parsed.has_node() && parsed.get_node() == self_.name;
}

void registry_replica::apply_update(protocol::names_update& update,
                                    time_point now) {
  snapshot_count_ += update.begins_snapshot ? 1 : 0;
  // This node is authoritative for its node-scoped trees.
  for (const auto& name : update.erased)
    if (!is_local_name(name))
      erase_entry(name);
  for (auto& entry : update.entries)
    if (!is_local_name(entry.get_key())) {
      auto& stored = store_entry(std::move(entry));
      stored.snapshot_number = snapshot_count_;
      stored.received_at = now;
      effects_.on_name_changed(stored.status.name, &stored);
    }
  if (!update.ends_snapshot)
    return;
  has_full_snapshot_ = true;
  entries_.for_each([this](const record& stored) {
    if (stored.snapshot_number != snapshot_count_
        && !is_local_name(stored.get_key()))
      erase_entry(stored.get_key());
  });
}

registry_replica::record&
registry_replica::store_entry(protocol::name_entry&& entry) {
  auto index = entries_.find_index(entry.get_key());
  if (index == util::invalid_index)
    return entries_[entries_.insert({std::move(entry)})];
  auto& stored = entries_[index];
  bool remains_local =
    stored.is_local && stored.status.token == entry.status.token;
  if (stored.is_local && !remains_local)
    claims_.erase({stored.endpoint.actor_id, index});
  return stored = {std::move(entry), remains_local};
}

void registry_replica::erase_entry(std::string_view name) {
  auto index = entries_.find_index(name);
  if (index == util::invalid_index)
    return;
  auto erased = entries_.extract(index);
  claims_.erase({erased.endpoint.actor_id, index});
  if (!is_local_name(erased.get_key()))
    effects_.on_name_changed(erased.status.name, nullptr);
}

void registry_replica::handle_response(protocol::response& response) {
  auto on_result = sent_commands_.take(response.id - first_request_id);
  const auto* subject = std::get_if<child_status>(&response.body);
  auto index = subject != nullptr ? entries_.find_index(subject->name)
                                  : util::invalid_index;
  if (auto* entry = index != util::invalid_index ? &entries_[index] : nullptr;
      entry != nullptr && entry->origin == protocol::name_entry::source::claim
      && entry->status.token == subject->token && !entry->is_local) {
    // A claim that was reported as failed must not take effect later.
    entry->is_local = on_result.has_value();
    if (entry->is_local)
      claims_.emplace_hint(claims_.end(), entry->endpoint.actor_id, index);
    else
      outbox_.emplace_back(
        protocol::unregister_name{subject->name, subject->token});
  }
  if (on_result)
    (*on_result)(std::move(response.body));
}

void registry_replica::execute(protocol::leader_command&& command,
                               callback on_result, time_point now) {
  if (is_closed_)
    on_result({util::error{errc::not_running, "the node has stopped"}});
  else if (queued_commands_.size() + sent_commands_.size() >= max_command_count)
    on_result({util::error{errc::queue_full,
                           "the limit of {} pending commands is reached",
                           max_command_count}});
  else
    queued_commands_.push_back({std::move(command), std::move(on_result), now});
}

void registry_replica::release_claim(const std::string& name,
                                     uint64_t actor_id) {
  if (auto index = entries_.find_index(name);
      claims_.contains({actor_id, index}))
    unregister_claim(index);
}

void registry_replica::release_claim(uint64_t actor_id) {
  for (auto claim = claims_.lower_bound({actor_id, 0});
       claim != claims_.end() && claim->first == actor_id;)
    unregister_claim((claim++)->second);
}

void registry_replica::unregister_claim(util::slot_index claim) {
  const auto& status = entries_[claim].status;
  if (channel_)
    outbox_.emplace_back(protocol::unregister_name{status.name, status.token});
  erase_entry(status.name);
}

void registry_replica::publish_name(const std::string& name,
                                    const protocol::name_entry* entry) {
  if (entry != nullptr)
    store_entry(protocol::name_entry{*entry}).is_local = true;
  else
    erase_entry(name);
  if (channel_)
    unpublished_names_.insert(name);
}

void registry_replica::publish_event(const event& local_event) {
  if (unpublished_events_.size() < protocol::max_event_batch_size)
    unpublished_events_.push_back(local_event);
  else if (unpublished_events_.size() == protocol::max_event_batch_size)
    unpublished_events_.push_back({.kind = event_kind::lagged, .lost = 1});
  else
    ++unpublished_events_.back().lost;
}

void registry_replica::close() {
  is_closed_ = true;
  util::error stopped{errc::not_running, "the node has stopped"};
  fail_sent_commands(stopped);
  for (auto& queued : std::exchange(queued_commands_, {}))
    queued.on_result({stopped});
}

void registry_replica::fail_sent_commands(const util::error& cause) {
  for (const auto& on_result : sent_commands_.take_all())
    on_result({cause});
}

time_point
registry_replica::get_command_deadline(const queued_command& oldest) const {
  // A known leader may still be in its lease grace period.
  if (!leader_.empty())
    return oldest.enqueue_time + 2 * timers_.lease;
  return std::max(oldest.enqueue_time,
                  leader_change_time_ + 2 * timers_.get_max_election_timeout());
}

void registry_replica::advance(time_point now) {
  for (; !queued_commands_.empty(); queued_commands_.pop_front()) {
    auto& queued = queued_commands_.front();
    if (is_connected()) {
      auto id =
        first_request_id + sent_commands_.insert(std::move(queued.on_result));
      outbox_.emplace_back(protocol::request{id, std::move(queued.command)});
    } else if (now < get_command_deadline(queued)) {
      break;
    } else if (leader_.empty()) {
      queued.on_result({util::error{errc::no_leader, "there is no leader: {}",
                                    no_leader_reason_}});
    } else {
      queued.on_result(
        {util::error{errc::no_leader,
                     "the leader {} has not opened a session with this node",
                     quote(leader_)}});
    }
  }
  if (!channel_)
    return;
  if (!is_connected() && channel_->get_unacknowledged_count() > 0)
    return channel_->rewind();
  if (snapshot_cursor_)
    continue_snapshot(now);
  if (!snapshot_cursor_)
    push_outbox();
  if (auto bytes = channel_->flush(now))
    effects_.send(std::move(*bytes));
}

void registry_replica::push_outbox() {
  // While the channel is saturated, changes to one name coalesce, and commands
  // queue up to `max_command_count`. Names are sent before commands.
  while (!unpublished_names_.empty() && !channel_->is_saturated()) {
    std::vector<protocol::registry_to_leader_message> message{
      protocol::names_update{}};
    auto& update = get<protocol::names_update>(message.front());
    for (size_t i = 0;
         i < protocol::max_batch_size && !unpublished_names_.empty(); ++i) {
      auto name = std::move(
        unpublished_names_.extract(unpublished_names_.begin()).value());
      if (const auto* found = find_name(name))
        update.entries.push_back(*found);
      else
        update.erased.push_back(std::move(name));
    }
    channel_->push(util::encode(message));
  }
  if (!unpublished_names_.empty() || channel_->is_saturated())
    return;
  // One batch at a time, so that a blocked leader costs no memory.
  if (!unpublished_events_.empty() && channel_->get_unacknowledged_count() == 0)
    outbox_.emplace_back(
      protocol::event_batch{std::exchange(unpublished_events_, {})});
  channel_->push_all(outbox_);
}

time_point registry_replica::get_next_deadline() const {
  return std::min(channel_ ? channel_->get_next_deadline() : never,
                  queued_commands_.empty()
                    ? never
                    : get_command_deadline(queued_commands_.front()));
}

const protocol::name_entry*
registry_replica::find_name(const std::string& name) const {
  return entries_.find(name);
}

std::vector<child_status> registry_replica::get_trees() const {
  std::vector<const protocol::name_entry*> entries;
  entries_.for_each([&entries](const protocol::name_entry& entry) {
    entries.push_back(&entry);
  });
  return protocol::sort_in_tree_order(entries);
}

} // namespace swactor::worker
