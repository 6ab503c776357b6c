#pragma once

#include "coordination/ids.hpp"
#include "coordination/timing.hpp"
#include "protocol/messages.hpp"
#include "protocol/reliable_channel.hpp"
#include "swactor/policy/capabilities.hpp"
#include "util/error.hpp"
#include "util/slot_allocator.hpp"
#include "worker/lease_guard.hpp"

#include <expected>
#include <set>

namespace swactor::worker {

/// The state of the cluster's children that run on this node. It accepts
/// commands only from the latest leader, and keeps the children across leader
/// changes. Call `advance` after each batch of events, and at
/// `get_next_deadline`.
class host_state {
public:
  /// No member function may call back into the `host_state`.
  class effects {
  public:
    virtual ~effects() = default;

    /// Sends a frame to the leader of the current session.
    virtual void send(std::string bytes) = 0;

    /// Each start leads to one `on_exited`. See `runtime::child_runner` for
    /// these three functions.
    virtual void start_instance(uint32_t slot,
                                protocol::start_command command) = 0;
    virtual void stop_instance(uint32_t slot, supervision::stop_mode mode) = 0;
    virtual void fence_instance(uint32_t slot, duration grace,
                                std::string reason) = 0;

    virtual void log_warning(std::string_view text) = 0;
  };

  host_state(effects& output, lease_guard& lease, coordination::timing timers,
             protocol::advertisement advertisement,
             std::vector<protocol::tree_definition> trees);

  /// Returns whether the frame belongs to the current session.
  /// @throws error_exception if `bytes` is malformed.
  bool on_frame(std::string_view bytes, time_point now);

  void on_started(uint32_t slot, protocol::actor_endpoint endpoint);
  void on_ready(uint32_t slot);
  void on_unhealthy(uint32_t slot);
  void on_stuck(uint32_t slot);
  void on_exited(uint32_t slot, exit_kind kind, std::string_view reason);

  /// Stops the exclusive children of the expired lease `id`.
  void fence(coordination::lease_id id);

  /// Asks the leader to move the children elsewhere.
  void drain();

  /// Stops all children permanently, the newest first, without the leader. The
  /// children that remain at `deadline` are killed together.
  void stop_all(time_point deadline = never);

  /// Replaces the labels and resources. Fails if an amount is negative, or is
  /// less than the children reserve.
  std::expected<void, util::error> set_capabilities(label_map labels,
                                                    resource_map resources);

  void advance(time_point now);

  time_point get_next_deadline() const {
    return std::min(kill_deadline_,
                    channel_ ? channel_->get_next_deadline() : never);
  }

  /// Includes stuck instances.
  size_t get_instance_count() const noexcept {
    return slots_.size();
  }

  /// Returns whether a `drain` is complete.
  bool is_drained() const noexcept {
    return slots_.empty() && !is_awaiting_drain_ack_;
  }

  /// Returns whether all remaining instances are stuck.
  bool has_stopped_all() const noexcept {
    return slots_.size() == stuck_count_;
  }

private:
  struct instance {
    protocol::instance_report report;
    /// The lease that admitted the instance, or none for an eager child.
    coordination::lease_id lease{};
    bool needs_ready_signal = false;
    time_point running_since = never;
  };

  void open_session(const protocol::session_id& session, time_point now);
  void send_inventory(time_point now);
  void set_running(uint32_t slot);
  void handle_start(protocol::start_command& command, time_point now);
  void handle_stop(const protocol::stop_command& command);
  bool has_capacity(const resource_map& required) const;
  void reject_new_children();
  void queue_report(protocol::host_report report);
  void stop_newest_instance();

  effects& effects_;
  lease_guard& lease_;
  coordination::timing timers_;
  protocol::advertisement advertisement_;
  std::vector<protocol::tree_definition> trees_;
  std::optional<protocol::reliable_channel> channel_;
  std::vector<protocol::host_report> outbox_;
  std::vector<instance> instances_;
  util::slot_allocator slot_allocator_;
  /// The slots that get their `running_since` in the next `advance`.
  std::vector<uint32_t> newly_running_;

  time_point last_advance_time_{};
  std::map<fencing_token, uint32_t> slots_;
  std::map<fencing_token, protocol::exit_report> unacknowledged_exits_;
  std::set<std::string> logged_warnings_;
  resource_map reserved_;
  time_point kill_deadline_ = never;
  size_t stuck_count_ = 0;
  bool is_stopping_all_ = false;
  bool is_awaiting_drain_ack_ = false;
};

} // namespace swactor::worker
