#pragma once

#include "runtime/supervisor_actor.hpp"

#include <atomic>

namespace swactor::node_impl {

/// Bounds the wait for a node's shutdown. It is thread-safe.
class shutdown_monitor {
public:
  shutdown_monitor(runtime::lifecycle_monitor& lifecycle,
                   duration drain_deadline)
    : lifecycle_(lifecycle), drain_deadline_(drain_deadline) {}

  /// Sets the stop deadline. Only the first call has an effect.
  void start_timer();

  /// Waits until the node has ended or is stuck, or until `deadline`. A node
  /// that misses its stop deadline is stuck.
  runtime::lifecycle_monitor::progress wait_for_stop(time_point deadline);

private:
  runtime::lifecycle_monitor& lifecycle_;
  const duration drain_deadline_;
  std::atomic<time_point> stop_deadline_ = never;
};

} // namespace swactor::node_impl
