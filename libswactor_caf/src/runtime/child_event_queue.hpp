#pragma once

#include "caf_compat/core.hpp"
#include "runtime/environment.hpp"

#include <mutex>
#include <vector>

namespace swactor::runtime {

/// A notification from an instance to its `child_runner`.
struct child_event {
  enum class kind : uint8_t {
    /// A detached actor exists, and is about to run its initialiser.
    spawned,
    started,
    ready,
    /// The instance's state has been destroyed. `error` is the exit reason.
    exited,
    /// The instance has answered a probe, which has failed if `error` is set.
    probe_answered,
  };

  kind type;
  uint32_t slot;
  /// The probe's serial number for `probe_answered`, and otherwise the
  /// instance's token. It is 0 for events that always precede a reuse of
  /// `slot`.
  uint64_t tag = 0;
  caf_compat::handle actor{};
  const actor_interface* interface = nullptr;
  caf::error error{};
  caf_compat::prefetch_hints hints{};
};

/// Collects events from any thread, and wakes its owner once for each batch.
class child_event_queue {
public:
  /// @param owner A `state_machine_actor`.
  child_event_queue(caf_compat::handle owner,
                    std::shared_ptr<environment> shared_env)
    : env(std::move(shared_env)), owner_(std::move(owner)) {}

  /// @param context Null on a thread outside CAF's scheduler.
  void push(child_event added,
            caf_compat::execution_context* context = nullptr);

  /// Swaps the queued events into `batch`, which must be empty.
  void take_all(std::vector<child_event>& batch);

  /// Until the next `take_all`, events from CAF's scheduler do not wake the
  /// owner; the caller guarantees that a job on the scheduler will. Events from
  /// other threads still do, since those run even if the scheduler is blocked.
  void suppress_scheduler_wakeups();

  /// Releases the owner, and drops all events from now on.
  void close();

  const std::shared_ptr<environment> env;

private:
  static constexpr int burst_batch_count = 8;

  std::mutex mutex_;
  std::vector<child_event> events_;
  bool is_wakeup_pending_ = false;
  bool is_wakeup_suppressed_ = false;
  /// Set to `burst_batch_count` by a batch with several exits, and decremented
  /// by a batch with one. While it is positive, an exit wakes the owner on
  /// another worker, since a burst of exits fills the current worker's queue.
  int burst_countdown_ = 0;
  caf_compat::handle owner_;
};

} // namespace swactor::runtime
