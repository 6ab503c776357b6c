#pragma once

#include "caf_compat/types.hpp"

#include <caf/resumable.hpp>

#include <functional>

namespace swactor::caf_compat {

/// Whether a worker that steals a job scans the whole queue, and locks out the
/// queue's owner meanwhile.
inline constexpr bool stealing_scans_queue = CAF_MAJOR_VERSION < 1;

/// Work for CAF's scheduler, which runs it once and then releases it.
class job : public caf::resumable {
public:
  /// Pushes the job to the front of the queue of `context`. If `context` is
  /// null, the scheduler selects a worker.
  void submit(caf::actor_system& system, execution_context* context);

protected:
  virtual void run(execution_context* context, size_t max_throughput) = 0;
  virtual void release() noexcept = 0;

private:
  resume_result resume(execution_context* context,
                       size_t max_throughput) final {
    run(context, max_throughput);
    return done;
  }

  // A job has one owner at a time, so it needs no reference count.
#if CAF_MAJOR_VERSION >= 1
  void ref_resumable() const noexcept final {}

  void deref_resumable() const noexcept final {
    const_cast<job*>(this)->release();
  }
#else
  void intrusive_ptr_add_ref_impl() final {}

  void intrusive_ptr_release_impl() final {
    release();
  }
#endif
};

/// Runs `action`, which must not throw, as a job. See `job::submit`.
void post_to_scheduler(caf::actor_system& system,
                       std::function<void(execution_context*)> action,
                       execution_context* context = nullptr);

} // namespace swactor::caf_compat
