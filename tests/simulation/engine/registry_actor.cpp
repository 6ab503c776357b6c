#include "simulation/engine/registry_actor.hpp"

#include "simulation/engine/simulated_cluster.hpp"

namespace swactor::sim {

registry_actor::registry_actor(node_process& owner)
  : simulated_actor(owner), machine(*this, owner.self, cluster_.timers) {}

void registry_actor::receive(size_t sender_index, const std::string& bytes) {
  if (machine.on_frame(cluster_.nodes[sender_index].name, bytes,
                       process_.now()))
    session_peer_ = sender_index;
}

void registry_actor::execute(protocol::leader_command request,
                             worker::registry_replica::callback done) {
  post([this, request = std::move(request), done = std::move(done)]() mutable {
    machine.execute(std::move(request), std::move(done), process_.now());
  });
}

time_point registry_actor::advance() {
  machine.advance(process_.now());
  return machine.get_next_deadline();
}

void registry_actor::send(std::string bytes) {
  process_.links.transmit(session_peer_, channel::from_registry,
                          std::move(bytes));
}

void registry_actor::on_name_changed(const std::string& name,
                                     const protocol::name_entry* entry) {
  cluster_.name_invariants.on_name_changed(process_, name, entry);
  if (entry != nullptr
      && entry->origin == protocol::name_entry::source::cluster_tree)
    cluster_.tree_invariants.on_status_published(entry->status);
}

} // namespace swactor::sim
