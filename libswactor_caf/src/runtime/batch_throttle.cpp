#include "runtime/batch_throttle.hpp"

#include "caf_compat/scheduling.hpp"

namespace swactor::runtime {

bool batch_throttle::try_acquire() {
  if (remaining_count_ == 0) {
    if (is_marker_queued_->exchange(true))
      return false;
    remaining_count_ = batch_size;
    // A worker runs its newest job first, so the marker precedes its batch.
    caf_compat::post_to_scheduler(
      owner_.system(),
      [is_queued = is_marker_queued_,
       owner = handle{owner_.ctrl()}](caf_compat::execution_context* context) {
        *is_queued = false;
        state_machine_actor::wake(owner, context);
      },
      owner_.context());
  }
  --remaining_count_;
  return true;
}

} // namespace swactor::runtime
