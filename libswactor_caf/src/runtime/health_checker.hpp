#pragma once

#include "runtime/child_event_queue.hpp"
#include "runtime/state_machine_actor.hpp"
#include "swactor/options.hpp"
#include "util/timer_heap.hpp"

#include <unordered_map>

namespace swactor::runtime {

/// Sends health probes to the actors of one `child_runner`, and counts their
/// consecutive failures. Each actor has at most one probe in flight.
class health_checker {
public:
  /// Called when the actor in `slot` has reached `health_check::failures`. The
  /// checker has removed `slot` by then.
  using failure_handler =
    std::function<void(uint32_t slot, std::string reason, time_point now)>;

  /// @param events Gets a `probe_answered` event for each response.
  health_checker(state_machine_actor& owner,
                 std::shared_ptr<child_event_queue> events,
                 failure_handler on_unhealthy);

  ~health_checker();

  /// Schedules the first probe of `actor`.
  /// @param settings Must be valid until `remove(slot)`.
  /// @param probe The request to send. If empty, CAF's info request is sent.
  void add(uint32_t slot, caf_compat::handle actor,
           const health_check& settings, caf::message probe, time_point now);

  /// Does nothing if `slot` is not being checked.
  void remove(uint32_t slot);

  /// Ignores a `response` to any probe but the one in flight.
  void on_response(const child_event& response, time_point now);

  /// Sends the probes that are due, and fails those that have timed out.
  void poll(time_point now);

  time_point get_next_deadline() const noexcept {
    return timers_.get_next_deadline();
  }

private:
  struct probe_state {
    caf_compat::handle actor;
    const health_check* settings;
    caf::message probe;
    uint32_t failure_count = 0;
    /// The serial number of the probe in flight, or 0 if there is none.
    uint32_t pending_serial = 0;
  };

  void send_probe(uint32_t slot, probe_state& state, time_point now);
  void record_result(uint32_t slot, probe_state& state, const caf::error& error,
                     time_point now);

  state_machine_actor& owner_;
  std::shared_ptr<child_event_queue> events_;
  failure_handler on_unhealthy_;
  std::unordered_map<uint32_t, probe_state> states_;
  /// For each slot, the timeout of the probe in flight, or else the time of the
  /// next probe.
  util::timer_heap timers_;
  /// The sender of all probes. Created for the first probe.
  caf_compat::handle requester_;
  uint32_t last_serial_ = 0;
};

} // namespace swactor::runtime
