#include "caf_compat/scheduling.hpp"

#include <caf/all.hpp>

namespace swactor::caf_compat {

namespace {

class function_job final : public job {
public:
  explicit function_job(std::function<void(execution_context*)> action)
    : action_(std::move(action)) {}

private:
  void run(execution_context* context, size_t) override {
    action_(context);
  }

  void release() noexcept override {
    delete this;
  }

  std::function<void(execution_context*)> action_;
};

} // namespace

void job::submit(caf::actor_system& system, execution_context* context) {
#if CAF_MAJOR_VERSION >= 1
  (context != nullptr ? *context : system.scheduler()).delay(this);
#else
  (context != nullptr ? context : system.dummy_execution_unit())
    ->exec_later(this);
#endif
}

void post_to_scheduler(caf::actor_system& system,
                       std::function<void(execution_context*)> action,
                       execution_context* context) {
  (new function_job{std::move(action)})->submit(system, context);
}

} // namespace swactor::caf_compat
