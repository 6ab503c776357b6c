#include "controller/leader_input.hpp"

#include "controller/cluster_controller.hpp"
#include "util/overloaded.hpp"

namespace swactor::controller {

void apply_input(cluster_controller& leader, const leader_input& input,
                 time_point now) {
  std::visit(
    util::overloaded{
      [&](const peer_reachable& message) {
        leader.on_node_reachable(message.peer);
      },
      [&](const peer_suspected& message) {
        leader.on_node_suspected(message.name, now);
      },
      [&](const lease_started& message) {
        leader.on_lease_started(message.lease);
      },
      [&](const lease_ended& message) {
        leader.on_lease_ended(message.id, now);
      },
      [&](const voters_changed& message) { leader.set_voters(message.voters); },
      [&](const write_committed&) { leader.on_committed(); },
      [&](const store_error_changed& message) {
        leader.set_store_error(message.cause);
      },
    },
    input);
}

} // namespace swactor::controller
