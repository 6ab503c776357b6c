// Name registration, with the library and on bare CAF.

#include "caf_compat/core.hpp"
#include "caf_compat/exit_trapping_actor.hpp"
#include "test_cluster.hpp"
#include "util/codec.hpp"

#include <caf/all.hpp>
#include <caf/io/middleman.hpp>

#include <latch>
#include <unordered_map>

namespace swactor::bench {

namespace {

/// Measures the registration of the names 0 to `size` - 1, until they resolve
/// on all `peers` and `are_resolved_locally` holds.
template <class Response>
results
measure_registrations(caf::actor_system& system, size_t size,
                      const caf_compat::handle& registry,
                      const std::vector<handle>& peers,
                      const std::function<bool()>& are_resolved_locally) {
  std::vector<caf::actor> actors;
  while (actors.size() < size)
    actors.push_back(system.spawn(worker, caf_compat::handle{}));
  auto make_registration = [&](size_t i) {
    return std::pair{registry, caf::make_message(register_atom_v,
                                                 std::to_string(i), actors[i])};
  };
  auto make_check = [&](size_t i) {
    return std::pair{peers.at(i), caf::make_message(uint64_t{size})};
  };
  stopwatch watch;
  return client::run_script(system, [&](client& self) {
    send_requests<Response>(self, size, make_registration, [&] {
      send_requests<bool>(self, peers.size(), make_check, [&] {
        self.finish({{"total_ms", watch.get_elapsed_ms()}});
      });
      expect(are_resolved_locally(), "all names to resolve");
    });
  });
}

double measure_lookups(const node& main, size_t size) {
  std::vector<std::string> names;
  while (names.size() < size)
    names.push_back(std::to_string(names.size()));
  auto round_count = std::max<size_t>(1, 1'000'000 / size);
  size_t found_count = 0;
  stopwatch watch;
  for (size_t round = 0; round < round_count; ++round)
    for (const auto& name : names)
      found_count += main.lookup(name) ? 1 : 0;
  auto ns_per_lookup =
    watch.get_elapsed_ns() / static_cast<double>(round_count * size);
  expect(found_count == round_count * size, "every lookup to succeed");
  return ns_per_lookup;
}

results run_register(caf::actor_system& system, size_t size) {
  test_cluster cluster{system, {"main", "b", "c"}, 1};
  cluster.launch_node("b");
  cluster.launch_node("c");
  auto& main = cluster.start_main_node();
  auto measured = measure_registrations<name_info>(
    system, size, caf::actor_cast<handle>(main.handle()),
    {cluster.wait_for_node("b"), cluster.wait_for_node("c")},
    [&] { return are_all_resolved(main, size); });
  measured.push_back({"lookup_ns", measure_lookups(main, size)});
  return measured;
}

/// A name map with no leader, no tokens and no failure handling. It sends new
/// entries to its replicas in batches, and then responds.
class bare_registry : public caf_compat::exit_trapping_actor {
public:
  bare_registry(caf::actor_config& config,
                std::function<void(handle)> on_replica)
    : caf_compat::exit_trapping_actor(config),
      on_replica_(std::move(on_replica)) {}

  /// Call it only while the actor is idle.
  bool are_all_resolved(size_t size) const {
    for (size_t i = 0; i < size; ++i)
      if (!names_.contains(std::to_string(i)))
        return false;
    return true;
  }

private:
  caf::message_handler make_handlers() override {
    return {
      [this](caf::join_atom) {
        replicas_.push_back(current_sender());
        on_replica_(current_sender());
        return caf::delegated<bool>{};
      },
      [this](register_atom, const std::string& name, const caf::actor& actor) {
        if (unsent_names_.empty())
          caf_compat::send(nullptr, ctrl(),
                           caf::make_message(caf::flush_atom_v));
        names_.emplace(name, actor);
        unsent_names_.push_back(name);
        unsent_actors_.push_back(actor);
        promises_.push_back(make_response_promise());
        return caf::delegated<bool>{};
      },
      [this](caf::flush_atom) { flush(); },
      [this](const std::string& names, const std::vector<caf::actor>& actors) {
        auto actor = actors.begin();
        for (auto& name : util::decode<std::vector<std::string>>(names))
          names_.emplace(std::move(name), *actor++);
        return caf::delegated<bool>{};
      },
      [this](uint64_t size) -> caf::result<bool> {
        if (!are_all_resolved(size))
          return caf::sec::runtime_error;
        return true;
      },
    };
  }

  void flush() {
    auto batch =
      caf::make_message(util::encode(std::exchange(unsent_names_, {})),
                        std::exchange(unsent_actors_, {}));
    for (const auto& replica : replicas_)
      caf_compat::send(ctrl(), replica, batch, context());
    for (auto& promise : std::exchange(promises_, {}))
      promise.deliver(true);
  }

  void on_exit_request(const caf::error&) override {
    for (const auto& entry : std::exchange(names_, {}))
      send_exit(entry.second, caf::exit_reason::user_shutdown);
    quit();
  }

  std::function<void(handle)> on_replica_;
  std::unordered_map<std::string, caf::actor> names_;
  std::vector<handle> replicas_;
  std::vector<std::string> unsent_names_;
  std::vector<caf::actor> unsent_actors_;
  std::vector<caf::response_promise> promises_;
};

results run_register_baseline(caf::actor_system& system, size_t size) {
  test_cluster cluster{system, {"main", "b", "c"}, 0};
  std::vector<handle> peers;
  std::latch joined{2};
  auto registry = system.spawn<bare_registry>([&](caf_compat::handle replica) {
    peers.push_back(std::move(replica));
    joined.count_down();
  });
  auto listen_address = cluster.get_address("main");
  require_value(system.middleman().publish(registry, listen_address.port,
                                           listen_address.host.c_str(), true));
  cluster.launch_node("b", true);
  cluster.launch_node("c", true);
  joined.wait();
  auto* local_registry = caf::actor_cast<bare_registry*>(registry);
  auto measured = measure_registrations<bool>(
    system, size, caf::actor_cast<handle>(registry), peers,
    [&] { return local_registry->are_all_resolved(size); });
  caf::anon_send_exit(registry, caf::exit_reason::user_shutdown);
  return measured;
}

} // namespace

void serve_bare_replica(caf::actor_system& system, const address& main) {
  auto registry =
    require_value(system.middleman().remote_actor(main.host, main.port));
  auto replica = system.spawn<bare_registry>(nullptr);
  caf_compat::send(caf::actor_cast<handle>(replica),
                   caf::actor_cast<handle>(registry),
                   caf::make_message(caf::join_atom_v));
}

workload get_register_workload() {
  return {"register", "one of three processes registers N names", run_register,
          run_register_baseline};
}

} // namespace swactor::bench
