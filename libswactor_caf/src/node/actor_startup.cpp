#include "node/actor_startup.hpp"

#include "node/coordination_inbox.hpp"
#include "node/host_actor.hpp"
#include "node/leader_actor.hpp"
#include "node/link_actor.hpp"
#include "node/registry_actor.hpp"
#include "runtime/error.hpp"

namespace swactor::node_impl {

namespace {

/// Keeps `node` from counting as ended until `actor` has exited.
void track_actor(const std::shared_ptr<node_context>& node,
                 const handle& actor) {
  ++node->running_actor_count;
  actor->get()->attach_functor([node] {
    // Wakes the coordination thread, whose shutdown may wait for `actor`.
    node->coordination_tasks.post([] {});
    if (--node->running_actor_count > 0)
      return;
    node->env->close(runtime::to_caf_error(
      util::error{errc::not_running, "the node has stopped"}));
    node->lifecycle.update([](auto& progress) { progress.has_ended = true; });
  });
}

template <class Actor, class Inbox, class... Args>
void spawn_part(const std::shared_ptr<node_context>& node,
                worker::node_component part, Args... args) {
  auto actor = caf::actor_cast<handle>(
    node->env->system.spawn<Actor, caf::detached>(node, std::move(args)...));
  actor->get()->attach_functor([node, part](const caf::error& reason) {
    node->post(&coordination_inbox::on_component_exited, part,
               describe(reason));
  });
  track_actor(node, actor);
  node->actors.set_ref<Inbox>({actor, static_cast<Actor*>(actor->get())});
}

runtime::name_change_callback
make_name_publisher(inbox_ref<registry_inbox> registry,
                    util::incarnation incarnation) {
  return [registry = std::move(registry), incarnation](
           const supervision::supervision_tree& trees,
           const supervision::child& child, const runtime::binding* binding) {
    std::optional<protocol::name_entry> entry;
    if (binding != nullptr) {
      entry = {trees.get_status(child, boot_clock::now()),
               protocol::name_entry::source::node_tree, child.start_index,
               incarnation};
      entry->restarts_with_supervisor = binding->state != child.state;
      if (binding->handle)
        entry->endpoint = {caf_compat::expose_actor(binding->handle),
                           *binding->traits->interface};
    }
    registry.post(&registry_inbox::publish_name, child.get_name(),
                  std::move(entry));
  };
}

void start_node_trees(const std::shared_ptr<node_context>& node) {
  auto registry = node->actors.get_ref<registry_inbox>();
  runtime::supervisor_setup setup{
    {std::from_range, node->config.node_trees},
    node->env,
    node->node_trees_lifecycle,
    make_name_publisher(registry, node->self.incarnation),
    [registry](const event& local_event) {
      registry.post(&registry_inbox::publish_event, local_event);
    }};
  auto supervisor = caf::actor_cast<handle>(
    node->env->system.spawn<runtime::supervisor_actor>(std::move(setup)));
  track_actor(node, supervisor);
  node->actors.set_node_supervisor(std::move(supervisor));
}

} // namespace

void start_actors(const std::shared_ptr<node_context>& node,
                  std::shared_ptr<net::dialer> dialer) {
  using worker::node_component;
  spawn_part<link_actor, link_inbox>(node, node_component::link,
                                     std::move(dialer));
  spawn_part<registry_actor, registry_inbox>(node, node_component::registry);
  spawn_part<host_actor, host_inbox>(node, node_component::host);
  spawn_part<leader_actor, leader_inbox>(node, node_component::leader);
  node->peers.insert({node->self, node->actors.get_handle<link_inbox>(),
                      node->actors.get_handle<registry_inbox>()});
  if (!node->config.node_trees.empty())
    start_node_trees(node);
}

void stop_actors(node_context& node) {
  node.post(&leader_inbox::shut_down);
  node.post(&host_inbox::shut_down);
  node.post(&registry_inbox::shut_down);
  node.post(&link_inbox::shut_down);
  node.peers.close();
  node.actors.clear();
}

} // namespace swactor::node_impl
