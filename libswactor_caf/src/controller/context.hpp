#pragma once

#include "controller/store.hpp"
#include "coordination/coordinator.hpp"
#include "coordination/timing.hpp"
#include "supervision/spec_validator.hpp"
#include "swactor/policy/ranking.hpp"

namespace swactor::controller {

/// The leader has one session of each kind with each node.
enum class session_kind : uint8_t { host, registry };

/// Executes the controller's output. No member may call into the controller.
class effects {
public:
  virtual ~effects() = default;

  virtual void send(const std::string& node, session_kind kind,
                    std::string bytes) = 0;

  /// Each write is confirmed by one `on_committed`, unless the leader is
  /// deposed.
  virtual void write(store::change_list changes) = 0;

  virtual void on_event(const event& occurrence) = 0;
};

struct settings {
  coordination::member self;
  coordination::timing timers;
  supervision::validation_context validation;
  /// The trees in the config file; set only in a single-node cluster.
  std::optional<std::vector<protocol::tree_definition>> single_node_trees{};
  uint32_t seed = 0;
  std::optional<uint32_t> max_starts{};
  node_ranking rank{};
};

/// The state that all components read, and only `cluster_controller` writes.
struct context {
  bool is_single_node() const noexcept {
    return config.single_node_trees.has_value();
  }

  effects& output;
  settings config;
  coordination::epoch epoch;
  /// The time of the latest event.
  time_point now;
  /// Whether the takeover is complete, and the trees run.
  bool has_resumed = false;
  /// Whether a single-node cluster is shutting down, which must not change the
  /// stored trees.
  bool is_stopping = false;
};

} // namespace swactor::controller
