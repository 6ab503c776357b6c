#pragma once

#include "caf_compat/core.hpp"
#include "coordination/ids.hpp"
#include "node/host_inbox.hpp"
#include "node/node_actor.hpp"
#include "runtime/child_runner.hpp"
#include "swactor/policy/capabilities.hpp"
#include "util/error.hpp"
#include "worker/host_state.hpp"

namespace swactor::node_impl {

/// Runs the cluster's children on this node. The actor exists from the node's
/// start, and a leader's CAF remote spawn only returns it. So a spawn that
/// times out leaks nothing, and a node whose workers are all blocked still has
/// a host.
class host_actor : public node_actor,
                   public host_inbox,
                   private worker::host_state::effects,
                   private runtime::child_runner::listener {
public:
  static constexpr const char* spawn_name = host_spawn_name;

  host_actor(caf::actor_config& config, std::shared_ptr<node_context> context);

  const char* name() const override {
    return spawn_name;
  }

private:
  // host_inbox
  void fence(coordination::lease_id id) override;
  void drain() override;
  void stop_all_children(time_point deadline) override;
  void shut_down() override;
  void on_names_synced(uint32_t slot, fencing_token token) override;
  void set_capabilities(label_map labels, resource_map resources,
                        std::shared_ptr<result_promise> result) override;

  // node_actor
  void on_packet(const std::string& sender_name, topic packet_topic,
                 const std::string& bytes, time_point now) override;
  time_point advance_state(time_point now) override;

  // worker::host_state::effects
  void send(std::string bytes) override;
  void start_instance(uint32_t slot, protocol::start_command command) override;
  void stop_instance(uint32_t slot, supervision::stop_mode mode) override;
  void fence_instance(uint32_t slot, duration grace,
                      std::string reason) override;
  void log_warning(std::string_view text) override;

  // runtime::child_runner::listener
  bool defer_until_names_synced(uint32_t slot, fencing_token token) override;
  void on_started(uint32_t slot, fencing_token token) override;
  void on_ready(uint32_t slot, fencing_token token) override;
  void on_unhealthy(uint32_t slot, fencing_token token) override;
  void on_stuck(uint32_t slot, fencing_token token) override;
  void on_exited(uint32_t slot, fencing_token token, exit_kind kind,
                 std::string_view reason) override;

  worker::host_state state_;
  std::optional<runtime::child_runner> runner_;
  remote_endpoint leader_;
  time_point now_{};
  /// The start and stop commands in the current packet.
  size_t command_count_ = 0;
  bool is_leaving_ = false;
  bool is_stopping_all_ = false;
  bool is_shutting_down_ = false;
};

} // namespace swactor::node_impl
