#pragma once

#include "controller/cluster_controller.hpp"
#include "controller/leader_input.hpp"
#include "coordination/ids.hpp"
#include "simulation/engine/simulated_actor.hpp"

namespace swactor::sim {

/// Executes the effects of the library's `cluster_controller`.
class leader_actor : public simulated_actor,
                     controller::cluster_controller::effects {
public:
  using simulated_actor::simulated_actor;

  void become_leader(controller::election_result result);

  /// Posts `call`, which is dropped unless the node is leader by then.
  template <class Call>
  void post_if_leader(Call call) {
    post([this, call = std::move(call)] {
      if (machine)
        call(*machine);
    });
  }

  std::optional<controller::cluster_controller> machine;
  coordination::epoch epoch{};

private:
  time_point advance() override;
  void send(const std::string& node_name, controller::session_kind session,
            std::string bytes) override;
  void write(controller::store::change_list changes) override;
  void on_event(const event& reported) override;

  /// Whether a supervisor may have begun to stop in this batch.
  bool needs_status_check_ = false;
};

} // namespace swactor::sim
