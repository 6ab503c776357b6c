#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "node/node_context.hpp"
#include "util/background_executor.hpp"
#include "util/error.hpp"
#include "worker/node_effects.hpp"

namespace swactor::node_impl {

/// Executes the effects of a `node_lifecycle` as messages to the node's actors.
class actor_effects : public worker::node_effects {
public:
  /// The resources that the coordination thread owns.
  class transport {
  public:
    virtual ~transport() = default;

    /// Makes the handshake thread record its progress. Not called after
    /// `close`.
    virtual void probe_handshake_thread() = 0;

    /// Closes the port and the peer connections, and destroys the coordinator.
    virtual void close() = 0;
  };

  actor_effects(node_context& node, transport& node_transport);

  void fence_host(coordination::lease_id id) override;
  void drain_host() override;
  void stop_all_children(time_point deadline) override;
  void stop_node_trees(supervision::stop_mode mode) override;
  worker::node_trees_state get_node_trees_state() const override;
  void handle_lease_overrun() override;
  void start_leader(controller::election_result result) override;
  void notify_leader(controller::leader_input input) override;
  void stop_leader() override;
  void publish_view(const coordination::cluster_view& view) override;
  worker::activity_sample sample_activity(worker::node_component part) override;
  void probe(worker::node_component part) override;
  void publish_health(const std::string& problem) override;
  void log(log_level level, std::string_view text) override;
  void report_failure(const util::error& cause) override;
  void stop_components() override;

  /// Waits, with a timeout, for a running call of `on_lease_overrun` to return.
  void wait_for_callback() const;

private:
  node_context& node_;
  transport& transport_;
  /// Runs `on_lease_overrun`, if that is set.
  std::optional<util::background_executor> callback_thread_;
};

} // namespace swactor::node_impl
