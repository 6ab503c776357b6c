#include "node/coordinator_backend.hpp"

#include "coordination/coordinator.hpp"
#include "coordination/raft/disk_writer.hpp"
#include "coordination/raft/raft_coordinator.hpp"
#include "node/voter_recovery.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/task_thread.hpp"

#ifdef SWACTOR_ETCD
#  include "coordination/etcd/etcd_coordinator.hpp"
#  include "coordination/etcd/json_client.hpp"
#endif

#include <format>

namespace swactor::node_impl {

namespace {

/// Returns a task that runs and destroys `work`, and then posts `on_done`, if
/// set, to the coordination thread.
util::task_thread::task
bind_completion(const coordinator_backend::dependencies& deps,
                std::function<void()> work,
                std::function<void(time_point)> on_done) {
  return [&deps, work = std::move(work),
          on_done = std::move(on_done)]() mutable {
    std::exchange(work, {})();
    if (on_done)
      deps.post([on_done = std::move(on_done)] { on_done(boot_clock::now()); });
  };
}

class raft_backend : public coordinator_backend,
                     private coordination::raft::raft_io {
public:
  explicit raft_backend(dependencies deps)
    : deps_(std::move(deps)),
      disk_(get_data_directory(deps_.config),
            [this](const util::error& result) { on_written(result); }),
      coordinator_(make_settings(), disk_.read(is_bootstrap_voter()), *this,
                   deps_.observer) {}

  coordination::coordinator& get_coordinator() override {
    return coordinator_;
  }

private:
  coordination::raft::raft_settings make_settings() const {
    const auto& cluster = deps_.config.cluster;
    return {.self = deps_.self,
            .cluster_name = cluster ? cluster->name : "",
            .bootstrap_voters =
              cluster ? cluster->voters : std::vector{deps_.self.address},
            .timers = deps_.timers,
            .is_single_node = !cluster,
            .seed = std::to_underlying(deps_.self.incarnation),
            .wall_time_us = util::get_wall_time_us()};
  }

  bool is_bootstrap_voter() const {
    return std::ranges::contains(make_settings().bootstrap_voters,
                                 deps_.self.address);
  }

  void on_written(const util::error& result) {
    deps_.post([this, result] {
      if (result)
        deps_.observer.on_failure(result);
      else
        coordinator_.on_persisted(boot_clock::now());
    });
  }

  void send(const std::string& receiver_name, std::string bytes) override {
    deps_.send(receiver_name, std::move(bytes));
  }

  void persist(coordination::raft::disk_write change) override {
    disk_.write(std::move(change));
  }

  void run_in_background(std::function<void()> work,
                         std::function<void(time_point)> on_done) override {
    disk_.run_in_background(
      bind_completion(deps_, std::move(work), std::move(on_done)));
  }

  void add_peer_address(const address& peer_address) override {
    deps_.add_peer_address(peer_address);
  }

  dependencies deps_;
  coordination::raft::disk_writer disk_;
  coordination::raft::raft_coordinator coordinator_;
};

#ifdef SWACTOR_ETCD

class etcd_backend : public coordinator_backend,
                     private coordination::etcd::network,
                     private coordination::etcd::task_runner {
public:
  etcd_backend(dependencies deps, const cluster_config& cluster)
    : deps_(std::move(deps)),
      client_(make_client_settings(cluster.etcd), deps_.post),
      coordinator_({deps_.self,
                    std::format("{}{}/", cluster.etcd.prefix, cluster.name),
                    deps_.timers, util::get_wall_time_us()},
                   client_, *this, *this, deps_.observer) {}

  coordination::coordinator& get_coordinator() override {
    return coordinator_;
  }

private:
  static coordination::etcd::json_client::settings
  make_client_settings(const etcd_config& config) {
    std::vector<coordination::etcd_endpoint> endpoints;
    std::ranges::transform(config.endpoints, std::back_inserter(endpoints),
                           coordination::etcd_endpoint::parse);
    return {std::move(endpoints),
            {config.tls.ca, config.tls.certificate, config.tls.key},
            config.user,
            config.password_file,
            config.password_env};
  }

  void send(const std::string& receiver_name, std::string bytes) override {
    deps_.send(receiver_name, std::move(bytes));
  }

  void add_peer_address(const address& peer_address) override {
    deps_.add_peer_address(peer_address);
  }

  void run_in_background(std::function<void()> work, handler on_done) override {
    background_.post(
      bind_completion(deps_, std::move(work), std::move(on_done)));
  }

  dependencies deps_;
  util::task_thread background_;
  coordination::etcd::json_client client_;
  coordination::etcd::etcd_coordinator coordinator_;
};

#endif

} // namespace

std::unique_ptr<coordinator_backend>
coordinator_backend::make(dependencies deps) {
  // In a build without etcd, validation has already rejected such a config.
#ifdef SWACTOR_ETCD
  if (const auto& cluster = deps.config.cluster;
      cluster && cluster->uses_etcd())
    return std::make_unique<etcd_backend>(std::move(deps), *cluster);
#endif
  return std::make_unique<raft_backend>(std::move(deps));
}

} // namespace swactor::node_impl
