#pragma once

#include "simulation/engine/simulated_actor.hpp"
#include "worker/registry_replica.hpp"

namespace swactor::sim {

/// Returns an empty error if the command has succeeded.
inline util::error get_error(const protocol::command_result& result) {
  const auto* error = std::get_if<util::error>(&result);
  return error != nullptr ? *error : util::error{};
}

/// Executes the effects of the library's `registry_replica`.
class registry_actor : public simulated_actor,
                       worker::registry_replica::effects {
public:
  explicit registry_actor(node_process& owner);

  void receive(size_t sender_index, const std::string& bytes);
  void execute(protocol::leader_command request,
               worker::registry_replica::callback done);

  worker::registry_replica machine;
  size_t pending_request_count = 0;

private:
  time_point advance() override;
  void send(std::string bytes) override;
  void on_name_changed(const std::string& name,
                       const protocol::name_entry* entry) override;
  void on_event(const event&) override {}

  size_t session_peer_ = 0;
};

} // namespace swactor::sim
