#include "worker/stall_detector.hpp"

#include <utility>

namespace swactor::worker {

bool stall_detector::update(const activity_sample& sample) {
  auto previous = std::exchange(previous_, sample);
  if (sample.progress_count != previous.progress_count) {
    time_without_progress_ = time_without_cpu_ = {};
    is_probe_pending_ = is_stalled_ = false;
    return false;
  }
  auto tick = timers_.get_tick_interval();
  // A loop that polls and sleeps uses some CPU time too, but less than this.
  bool is_computing = sample.cpu_time - previous.cpu_time >= tick / 50;
  time_without_progress_ += tick;
  time_without_cpu_ = is_computing ? duration{} : time_without_cpu_ + tick;
  is_stalled_ =
    is_stalled_ || time_without_cpu_ >= get_timeout()
    || time_without_progress_ >= get_timeout() + sample.cpu_allowance;
  return time_without_progress_ >= timers_.get_renewal_interval()
         && !std::exchange(is_probe_pending_, true);
}

} // namespace swactor::worker
