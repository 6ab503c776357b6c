#include "caf_compat/io/middleman.hpp"

#include "caf_compat/core.hpp"

#include <caf/all.hpp>
#include <caf/io/basp_broker.hpp>
#include <caf/io/middleman.hpp>

#include <mutex>

namespace swactor::caf_compat {

namespace {

using signatures = std::set<std::string>;

#if CAF_MAJOR_VERSION >= 1

constexpr char workers_key[] = "caf.middleman.workers";
constexpr const char* broker_name = "BASP";
constexpr uint64_t spawn_server = caf::io::basp::header::spawn_server_id;

#else

constexpr char workers_key[] = "middleman.workers";
constexpr auto broker_name = caf::atom("BASP");
constexpr auto spawn_server = caf::atom("SpawnServ");

#endif

} // namespace

handle get_broker(caf::actor_system& system) {
  return caf::actor_cast<handle>(
    system.middleman().named_broker<caf::io::basp_broker>(broker_name));
}

void load_middleman(caf::actor_system_config& config) {
#if CAF_MAJOR_VERSION >= 1
  static std::once_flag once;
  std::call_once(once, caf::io::middleman::init_global_meta_objects);
#endif
  config.load<caf::io::middleman>();
  caf::put_missing(config.content, workers_key, 0);
}

void allow_remote_spawn(caf::actor_system_config& config, std::string name,
                        handle (*factory)(const handle&)) {
  auto spawn = [factory](caf::message& args) -> caf::actor_factory_result {
    if (!args.match_elements<handle>())
      return {};
    return {factory(args.get_as<handle>(0)), {}};
  };
#if CAF_MAJOR_VERSION >= 1
  config.add_actor_factory(std::move(name),
                           [spawn](caf::actor_system&, caf::actor_config&,
                                   caf::message& args) { return spawn(args); });
#else
  config.add_actor_factory(
    std::move(name),
    [spawn](caf::actor_config&, caf::message& args) { return spawn(args); });
#endif
}

addressed_request make_remote_spawn_request(caf::actor_system& system,
                                            const caf::node_id& node,
                                            std::string name, handle argument) {
  auto spawn_request =
    caf::make_message(caf::spawn_atom_v, std::move(name),
                      caf::make_message(std::move(argument)), signatures{});
  return {get_broker(system),
          caf::make_message(caf::forward_atom_v, node, spawn_server,
                            std::move(spawn_request))};
}

handle make_handle(caf::actor_system& system, const caf::node_id& node,
                   caf::actor_id id) {
  if (node == system.node())
    return system.registry().get(id);
  auto* broker = static_cast<caf::io::basp_broker*>(get_broker(system)->get());
  return broker->instance.proxies().get_or_put(node, id);
}

void forget_disconnected_nodes(caf::io::abstract_broker& basp_broker) {
  auto& broker = static_cast<caf::io::basp_broker&>(basp_broker);
  auto& routes = broker.instance.tbl();
  std::erase_if(broker.spawn_servers, [&routes](const auto& entry) {
    const auto& [node, spawn_server_proxy] = entry;
    if (routes.lookup(node))
      return false;
    routes.erase_indirect(node);
    caf::anon_send_exit(spawn_server_proxy, caf::exit_reason::kill);
    return true;
  });
}

caf::actor_id expose_actor(const handle& actor) {
  actor->home_system->registry().put(actor->id(), actor);
  return actor->id();
}

void unexpose_actor(caf::actor_system& system, caf::actor_id id) {
  system.registry().erase(id);
}

void post_to_multiplexer(caf::actor_system& system,
                         std::function<void()> action) {
  system.middleman().backend().post(std::move(action));
}

} // namespace swactor::caf_compat
