#pragma once

#include "caf_compat/core.hpp"
#include "runtime/child_event_queue.hpp"

#include <atomic>
#include <thread>

namespace swactor::runtime {

/// One start of a child: the part of a `child_runner` that runs on the child's
/// threads. It outlives the start only for a task, for a child that keeps its
/// `child_context`, and for a child with `ready_within`.
struct instance : caf_compat::job {
  enum class readiness : uint8_t { not_awaited, awaited, signalled, stale };

  /// Constructs and initialises an actor on CAF's scheduler, so that neither
  /// step can block or crash the runner's actor.
  static void start_actor(std::shared_ptr<instance> self,
                          caf_compat::execution_context* context);

  /// Runs a task on a new thread, which pushes `exited` as its last action.
  /// @throws util::error_exception if the thread cannot be created.
  static std::jthread start_task(std::shared_ptr<instance> self);

  /// Pushes an event that is tagged with `token`.
  void push_event(child_event::kind type, caf::error error = {}) const {
    events->push(
      {type, slot, std::to_underlying(token), {}, nullptr, std::move(error)});
  }

  std::string name;
  std::shared_ptr<child_event_queue> events;
  /// Reset after use, since all that it owns must be released by the time the
  /// tree has ended.
  factory_ptr factory;
  fencing_token token{};
  swactor::generation generation{};
  uint32_t slot = 0;
  std::atomic<readiness> ready_state = readiness::not_awaited;

private:
  void run(caf_compat::execution_context* context,
           size_t max_throughput) override;
  void release() noexcept override;

  void launch_detached(const caf_compat::handle& actor,
                       caf_compat::execution_context* context);

  /// Keeps the instance alive while it is a job of the scheduler.
  std::shared_ptr<instance> self_;
};

} // namespace swactor::runtime
