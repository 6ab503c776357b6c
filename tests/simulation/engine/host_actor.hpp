#pragma once

#include "coordination/ids.hpp"
#include "simulation/engine/simulated_actor.hpp"
#include "worker/host_state.hpp"

#include <map>

namespace swactor::sim {

/// Models one instance of a child on a host.
struct simulated_instance {
  node_process* owner;
  protocol::start_command command;
  uint32_t slot;
  /// The lease under which the instance started; none for an eager child.
  coordination::lease_id lease;
  bool ignores_kill;
  bool is_alive = true;
  bool is_ready = false;
  bool is_stuck = false;
  /// The exit kind to report. Set by the first stop, kill or fence.
  std::optional<exit_kind> scheduled_exit{};
};

/// Executes the effects of the library's `host_state`.
class host_actor : public simulated_actor, worker::host_state::effects {
public:
  explicit host_actor(node_process& owner);

  void receive(size_t sender_index, const std::string& bytes);

  /// Makes `target` exit after `delay`, unless it has exited by then.
  void schedule_exit(simulated_instance& target, exit_kind kind,
                     duration delay = {});

  /// Makes `target` fail its health check, which kills it.
  void fail_health_check(simulated_instance& target);

  /// Returns the live instances' total of `slots`, the only simulated resource.
  int64_t get_used_slot_count() const;

  worker::host_state machine;
  /// Set by a drain, and by a request to stop all children.
  bool is_leaving = false;
  /// Set by a request to stop all children.
  bool is_stopping_all = false;
  std::deque<simulated_instance> instances;

private:
  time_point advance() override;
  void send(std::string bytes) override;
  void start_instance(uint32_t slot, protocol::start_command command) override;
  void stop_instance(uint32_t slot, supervision::stop_mode mode) override;
  void fence_instance(uint32_t slot, duration grace,
                      std::string reason) override;
  void log_warning(std::string_view text) override;

  duration draw_delay();
  void schedule_step(simulated_instance& target, duration delay,
                     event_queue::action step);
  void complete_start(simulated_instance& target);
  void begin_stop(simulated_instance& target, exit_kind kind, duration grace);

  std::map<uint32_t, simulated_instance*> slots_;
  size_t session_peer_ = 0;
  bool has_new_exit_ = false;
};

} // namespace swactor::sim
