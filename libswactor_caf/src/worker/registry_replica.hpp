#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/timing.hpp"
#include "protocol/messages.hpp"
#include "protocol/reliable_channel.hpp"
#include "util/error.hpp"
#include "util/name_map.hpp"
#include "util/request_table.hpp"

#include <deque>
#include <set>

namespace swactor::worker {

/// A node's replica of all names, and its command channel to the leader. Both
/// share one session, so a command's response follows its changes to names.
/// Call `advance` after each batch of events, and at `get_next_deadline`.
class registry_replica {
public:
  /// Neither these functions nor a `callback` may call back into the replica.
  class effects {
  public:
    virtual ~effects() = default;

    /// Sends a frame to the leader of the current session.
    virtual void send(std::string bytes) = 0;

    /// The leader has changed `name`; `entry` is null after a removal. Not
    /// called for this node's `name@node` names.
    virtual void on_name_changed(const std::string& name,
                                 const protocol::name_entry* entry) = 0;

    virtual void on_event(const event& remote_event) = 0;

    /// Applies a `revocation_update`. A node without TLS ignores it.
    virtual void revoke_keys(const std::vector<std::string>& /*fingerprints*/) {
    }
  };

  using callback = std::function<void(protocol::command_result&&)>;

  /// The limit on commands without a response.
  static constexpr size_t max_command_count = 1 << 17;

  registry_replica(effects& output, coordination::member self,
                   coordination::timing timers);

  /// @param no_leader_reason Applies if `leader` is empty.
  void set_leader(std::string leader, std::string no_leader_reason,
                  time_point now);

  /// Returns whether the frame belongs to the current session.
  /// @throws error_exception if `bytes` is malformed.
  bool on_frame(const std::string& sender_name, std::string_view bytes,
                time_point now);

  /// Sends `command` to the leader, at most once. The command fails with
  /// `no_leader` if no leader exists for two election timeouts, or if the
  /// leader is lost before it responds. A granted claim lasts until
  /// `release_claim`, or until `on_name_changed` reports another entry.
  void execute(protocol::leader_command&& command, callback on_result,
               time_point now);

  /// Releases the claim on `name`, if `actor_id` holds it.
  void release_claim(const std::string& name, uint64_t actor_id);

  /// Releases all claims of `actor_id`.
  void release_claim(uint64_t actor_id);

  /// Publishes a name of a node-scoped tree, or its removal if `entry` is null.
  void publish_name(const std::string& name, const protocol::name_entry* entry);

  /// Publishes an event of a node-scoped tree to the other nodes.
  void publish_event(const event& local_event);

  /// Tells each leader which key this node presents, if that has changed.
  void report_key(std::string fingerprint);

  /// Fails all commands, now and later.
  void close();

  void advance(time_point now);

  time_point get_next_deadline() const;

  const protocol::name_entry* find_name(const std::string& name) const;

  /// Returns the last known state of all trees.
  std::vector<child_status> get_trees() const;

  /// Returns whether the replica has a full snapshot from the current leader.
  bool is_current() const noexcept {
    return is_connected() && has_full_snapshot_;
  }

  /// Returns the most names that the replica has held at once.
  size_t get_peak_name_count() const noexcept {
    return entries_.get_slot_count();
  }

private:
  struct record : protocol::name_entry {
    /// Set for the claims of this node and the names in its node-scoped trees,
    /// which the node reports to each new leader.
    bool is_local = false;
    /// The value of `snapshot_count_` when the leader last sent it.
    uint32_t snapshot_number = 0;
    time_point received_at{};
  };

  struct queued_command {
    protocol::leader_command command;
    callback on_result;
    time_point enqueue_time;
  };

  bool is_connected() const noexcept {
    return channel_ && session_peer_ == leader_;
  }

  void open_session(const std::string& sender_name,
                    const protocol::session_id& session);
  bool is_local_name(std::string_view name) const;
  void continue_snapshot(time_point now);
  void push_outbox();
  void apply_update(protocol::names_update& update, time_point now);
  void erase_entry(std::string_view name);
  record& store_entry(protocol::name_entry&& entry);
  void unregister_claim(util::slot_index claim);
  void handle_response(protocol::response& response);
  void fail_sent_commands(const util::error& cause);
  time_point get_command_deadline(const queued_command& oldest) const;

  effects& effects_;
  coordination::member self_;
  coordination::timing timers_;
  std::string leader_;
  std::string no_leader_reason_;
  std::string key_fingerprint_;
  time_point leader_change_time_{};
  /// The node at the other end of `channel_`.
  std::string session_peer_;
  std::optional<protocol::reliable_channel> channel_;
  /// The next index of `entries_` for this session's snapshot, until its end.
  std::optional<util::slot_index> snapshot_cursor_;
  /// How many snapshots leaders have begun.
  uint32_t snapshot_count_ = 0;
  bool has_full_snapshot_ = false;
  bool is_closed_ = false;
  std::vector<protocol::registry_to_leader_message> outbox_;
  util::name_map<record> entries_;
  /// This node's claims, by their actors' ids.
  std::set<std::pair<uint64_t, util::slot_index>> claims_;
  std::set<std::string> unpublished_names_;
  std::vector<event> unpublished_events_;
  std::deque<queued_command> queued_commands_;
  util::request_table<callback> sent_commands_;
};

} // namespace swactor::worker
