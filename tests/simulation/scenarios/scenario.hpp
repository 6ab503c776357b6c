#pragma once

#include "simulation/engine/simulated_cluster.hpp"

#include <catch2/catch.hpp>

namespace swactor::sim {

inline child_spec make_job(std::string name) {
  return child_of_type(std::move(name), "job");
}

/// A cluster with only the faults that a test injects. The checkers are active.
struct scenario : simulated_cluster {
  template <class Request>
  using pending_result =
    std::shared_ptr<std::optional<protocol::result_of<Request>>>;

  explicit scenario(size_t voter_count, size_t non_voter_count = 0,
                    uint64_t seed = 1)
    : simulated_cluster(seed, voter_count, non_voter_count) {
    settings.is_single_node = voter_count + non_voter_count == 1;
  }

  void bootstrap(const supervisor_spec& root = supervisor_spec{"root"}) {
    declare_tree(root);
    for (auto& node : nodes)
      start_node(node);
    wait_for_convergence();
  }

  void wait_for_convergence() {
    simulated_cluster::wait_for_convergence(timers.lease * 4);
  }

  void wait_until(const std::function<bool()>& condition,
                  duration timeout = 12s) {
    for (auto deadline = now() + timeout; !condition() && now() < deadline;)
      run_for(20us);
    REQUIRE(condition());
  }

  template <class Request>
  pending_result<Request> send_command(simulated_node& sender,
                                       Request request) {
    auto result =
      std::make_shared<std::optional<protocol::result_of<Request>>>();
    submit_command(sender, std::move(request), [result](auto received) {
      *result = protocol::to_typed_result<Request>(std::move(received));
    });
    return result;
  }

  template <class Result>
  Result
  wait_for_result(const std::shared_ptr<std::optional<Result>>& response) {
    wait_until([&response] { return response->has_value(); });
    return **response;
  }

  template <class Request>
  protocol::result_of<Request> execute_command(simulated_node& sender,
                                               Request request) {
    return wait_for_result(send_command(sender, std::move(request)));
  }

  simulated_node& get_follower() {
    return nodes[(find_leader()->node.index + 1) % nodes.size()];
  }

  /// Returns the live instance of a child, and requires that there is exactly
  /// one.
  const simulated_instance& get_instance(const std::string& name) const {
    auto live_instances = tree_invariants.get_live_instances(name);
    REQUIRE(live_instances.size() == 1);
    return *live_instances.front();
  }

  /// Returns the status of `name` in the replica of `node`, and requires that
  /// it exists.
  static const child_status& get_replica_status(const simulated_node& node,
                                                const std::string& name) {
    const auto* entry = node.process->registry.machine.find_name(name);
    REQUIRE(entry != nullptr);
    return entry->status;
  }
};

} // namespace swactor::sim
