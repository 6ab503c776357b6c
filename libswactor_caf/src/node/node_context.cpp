#include "node/node_context.hpp"

#include "caf_compat/io/middleman.hpp"
#include "config/node_config_validator.hpp"
#include "node/kill_timer.hpp"
#include "node/node_access_control.hpp"
#include "supervision/replicas.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/ids.hpp"
#include "util/strings.hpp"

#include <random>

namespace swactor::node_impl {

namespace {

util::incarnation generate_incarnation() {
  std::random_device source;
  return util::incarnation{
    std::uniform_int_distribution<uint64_t>{1, UINT64_MAX}(source)};
}

worker::lease_guard::kill_deadline_setter
make_kill_deadline_setter(const node_config& config,
                          const node_options& options) {
  if (!needs_kill_timer(config, options))
    return {};
  return [timer = std::make_shared<kill_timer>()](time_point deadline) {
    timer->set_deadline(deadline);
  };
}

/// Validates trees that share one namespace.
void validate_trees(const std::vector<supervisor_spec>& roots,
                    const supervision::validation_context& context) {
  std::set<std::string> names;
  auto add_name = [&names](const std::string& name) {
    if (!names.insert(name).second)
      throw util::error_exception{errc::invalid_spec,
                                  "name {} is used in two trees", quote(name)};
  };
  auto add_descendants = [&add_name](this const auto& recurse,
                                     const supervisor_spec& spec) -> void {
    supervision::for_each_declared_child(spec, [&](const child_spec& child) {
      add_name(child.name());
      if (child.supervisor() != nullptr)
        recurse(*child.supervisor());
    });
  };
  for (const auto& root : roots) {
    supervision::validate_spec(root, context);
    add_name(root.name());
    add_descendants(root);
  }
}

} // namespace

bool needs_kill_timer(const node_config& config, const node_options& options) {
  return config.cluster && config.cluster->fencing == fencing_mode::kill
         && !options.on_lease_overrun;
}

node_context::node_context(caf::actor_system& system,
                           node_config initial_config,
                           factories child_factories,
                           node_options initial_options)
  : config(std::move(initial_config)),
    options{.log = std::move(initial_options.log),
            .recover = initial_options.recover,
            .rank = std::move(initial_options.rank),
            .on_lease_overrun = std::move(initial_options.on_lease_overrun)},
    self{config.name, config.public_address(), generate_incarnation()},
    timers{config.cluster.value_or(cluster_config{}).lease_length()},
    env(std::make_shared<runtime::environment>(
      system, std::move(child_factories), std::move(initial_options.shared),
      [this](const runtime::binding& remote) {
        return resolve_remote_actor(remote);
      })),
    lease(timers.get_fencing_margin(),
          make_kill_deadline_setter(config, options)) {
  env->node = config.name;
  if (const auto* writer = options.log.target<util::log_queue::writer>())
    log_queue = writer->queue;
  else if (options.log)
    log_queue = std::make_shared<util::log_queue>(options.log);
  if (log_queue)
    env->log = util::log_queue::writer{log_queue};
  // For these parts, the CPU time of one message has no known bound.
  constexpr duration unbounded_work_allowance = std::chrono::minutes{1};
  for (auto part :
       {worker::node_component::leader, worker::node_component::middleman,
        worker::node_component::handshake_thread})
    health.get_activity(part).set_cpu_allowance(unbounded_work_allowance);
  std::vector<std::string> errors;
  for (const auto& [key, text] : config::find_config_errors(config))
    errors.push_back(std::format("{}: {}", key, text));
  if (!errors.empty())
    throw util::error_exception{errc::invalid_config, util::join(errors, "\n")};
  validate_trees(config.node_trees,
                 runtime::make_local_validation_context(env->factories));
  validate_trees(config.cluster_trees, make_cluster_validation_context());
  for (const auto& root : config.cluster_trees)
    tree_definitions.push_back(
      {root.name(), util::encode(protocol::flatten(root))});
  access = std::make_shared<node_access_control>(system, config, env->log);
}

void node_context::close_log() const {
  // A queue that the program has passed in remains in use by the program.
  if (log_queue && options.log.target<util::log_queue::writer>() == nullptr)
    log_queue->close();
}

supervision::validation_context
node_context::make_cluster_validation_context() const {
  const auto& types = env->factories;
  return {types.strategies(),
          [&types, needs_all_types = is_single_node()](const child_spec& spec) {
            if (needs_all_types || types.knows(spec.options().type))
              types.resolve(spec);
          }};
}

handle
node_context::resolve_remote_actor(const runtime::binding& remote) const {
  // Another incarnation of that node may use the same id for another actor.
  auto peer = peers.find(remote.traits->node);
  if (!peer || peer->member.incarnation != remote.traits->incarnation)
    return nullptr;
  return caf_compat::make_handle(env->system, peer->link->node(),
                                 remote.remote_id);
}

} // namespace swactor::node_impl
