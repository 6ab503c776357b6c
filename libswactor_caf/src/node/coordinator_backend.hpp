#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/timing.hpp"
#include "swactor/node_config.hpp"

#include <memory>

namespace swactor::node_impl {

/// A coordinator with the thread for its blocking I/O: to a voter's disk, or to
/// etcd. Only this class depends on both implementations.
class coordinator_backend {
public:
  /// Provided by the node, which outlives the backend.
  struct dependencies {
    const node_config& config;
    coordination::member self;
    coordination::timing timers;
    coordination::observer& observer;
    /// Sends to the coordinator of a linked node.
    std::function<void(const std::string& receiver_name, std::string bytes)>
      send;
    /// Makes the peer manager dial an address.
    std::function<void(const address&)> add_peer_address;
    /// Runs a task on the coordination thread, unless the node has failed or
    /// ended by then. Callable from any thread.
    std::function<void(std::function<void()>)> post;
  };

  /// Creates the backend that `deps.config` selects, which is idle until the
  /// first tick.
  /// @throws error_exception if the data directory or the files for etcd cannot
  /// be used.
  static std::unique_ptr<coordinator_backend> make(dependencies deps);

  virtual ~coordinator_backend() = default;

  virtual coordination::coordinator& get_coordinator() = 0;
};

} // namespace swactor::node_impl
