#pragma once

#include "runtime/state_machine_actor.hpp"

#include <atomic>

namespace swactor::runtime {

/// Lets a burst of work reach CAF's scheduler in batches. On CAF 0.17, stealing
/// a job takes time in proportion to the length of its queue.
///
/// A marker job is queued with each batch, and the next batch follows once a
/// worker has run that marker. A slow or stuck actor therefore delays no batch.
class batch_throttle {
public:
  static constexpr size_t batch_size = 128;

  explicit batch_throttle(state_machine_actor& owner) : owner_(owner) {}

  /// Counts one job. Returns false if the job must wait for the next batch, for
  /// which the owner is woken.
  bool try_acquire();

private:
  state_machine_actor& owner_;
  /// How many more jobs belong to the current batch.
  size_t remaining_count_ = batch_size;
  std::shared_ptr<std::atomic<bool>> is_marker_queued_ =
    std::make_shared<std::atomic<bool>>(false);
};

} // namespace swactor::runtime
