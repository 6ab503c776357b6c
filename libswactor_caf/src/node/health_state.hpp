#pragma once

#include "coordination/coordinator.hpp"
#include "util/thread_activity.hpp"
#include "worker/node_effects.hpp"

#include <atomic>
#include <mutex>

namespace swactor::node_impl {

/// The state that a node's threads publish for the watchdog, for
/// `node_control::health` and for each other. It is thread-safe.
class health_state {
public:
  util::thread_activity& get_activity(worker::node_component part) noexcept {
    return activities_[std::to_underlying(part)];
  }

  coordination::cluster_view get_view() const {
    std::scoped_lock guard{mutex_};
    return view_;
  }

  void set_view(coordination::cluster_view view) {
    std::scoped_lock guard{mutex_};
    view_ = std::move(view);
  }

  /// Describes the stalled part of the node, or returns "".
  std::string describe_stall(duration coordination_timeout) const {
    if (boot_clock::now() - last_coordination_time.load()
        > coordination_timeout)
      return "the node's coordination thread has stalled";
    std::scoped_lock guard{mutex_};
    return stall_description_;
  }

  void set_stall_description(std::string description) {
    std::scoped_lock guard{mutex_};
    stall_description_ = std::move(description);
  }

  /// When the coordination thread began its latest iteration.
  std::atomic<time_point> last_coordination_time = boot_clock::now();
  /// See `node_health` for both flags.
  std::atomic<bool> is_current = false;
  std::atomic<bool> is_leaving = false;

private:
  mutable std::mutex mutex_;
  coordination::cluster_view view_;
  std::string stall_description_;
  std::array<util::thread_activity, worker::all_node_components.size()>
    activities_;
};

} // namespace swactor::node_impl
