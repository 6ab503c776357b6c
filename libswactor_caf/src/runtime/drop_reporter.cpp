#include "runtime/drop_reporter.hpp"

#include "caf_compat/core.hpp"

#include <format>

namespace swactor::runtime {

void drop_reporter::record_drop(drop_cause cause, std::string_view reason) {
  std::scoped_lock guard{mutex_};
  auto& state = states_[std::to_underlying(cause)];
  ++state.total_count;
  if (!log_)
    return;
  if (state.is_throttled) {
    ++state.unlogged_count;
    state.last_reason = reason;
    return;
  }
  log_(log_level::warning,
       std::format("a ref dropped a message ({}): {}", name_of(cause), reason));
  start_interval(cause);
}

ref_drop_counts drop_reporter::get_counts() const {
  std::scoped_lock guard{mutex_};
  auto get_total = [this](drop_cause cause) {
    return states_[std::to_underlying(cause)].total_count;
  };
  return {.timeout = get_total(drop_cause::timeout),
          .queue_full = get_total(drop_cause::queue_full),
          .unavailable = get_total(drop_cause::unavailable)};
}

void drop_reporter::close() {
  std::scoped_lock guard{mutex_};
  for (size_t index = 0; index < states_.size(); ++index)
    log_summary(static_cast<drop_cause>(index));
  log_ = nullptr;
}

void drop_reporter::start_interval(drop_cause cause) {
  states_[std::to_underlying(cause)].is_throttled = true;
  // The caller may be the clock's thread, which must not set a timer.
  caf_compat::post_to_scheduler(
    system_, [&system = system_, self = weak_from_this(),
              cause](caf_compat::execution_context*) {
      caf_compat::call_after(system, log_interval, [self, cause] {
        if (auto reporter = self.lock())
          reporter->end_interval(cause);
      });
    });
}

void drop_reporter::end_interval(drop_cause cause) {
  std::scoped_lock guard{mutex_};
  auto& state = states_[std::to_underlying(cause)];
  state.is_throttled = false;
  if (state.unlogged_count > 0) {
    log_summary(cause);
    start_interval(cause);
  }
}

void drop_reporter::log_summary(drop_cause cause) {
  auto& state = states_[std::to_underlying(cause)];
  if (auto count = std::exchange(state.unlogged_count, 0); count > 0)
    log_(log_level::warning,
         std::format("refs dropped {} more message{} ({}); the last: {}", count,
                     count == 1 ? "" : "s", name_of(cause), state.last_reason));
}

} // namespace swactor::runtime
