#include "node/shutdown_monitor.hpp"

#include "util/clock.hpp"
#include "util/error.hpp"

namespace swactor::node_impl {

namespace {

/// How long a shutdown may take beyond `drain_deadline`.
constexpr duration stop_margin = std::chrono::seconds{10};

} // namespace

void shutdown_monitor::start_timer() {
  auto deadline = util::add_saturating(
    util::add_saturating(boot_clock::now(), drain_deadline_), stop_margin);
  // The update wakes `wait_for_stop`.
  lifecycle_.update(
    [&](auto&) { stop_deadline_ = std::min(stop_deadline_.load(), deadline); });
}

runtime::lifecycle_monitor::progress
shutdown_monitor::wait_for_stop(time_point deadline) {
  while (true) {
    auto stop_deadline = stop_deadline_.load();
    auto wakeup = std::min(deadline, stop_deadline);
    auto state = lifecycle_.wait(
      wakeup == never ? forever
                      : std::max(wakeup - boot_clock::now(), duration{}),
      [&](const auto& progress) {
        return progress.is_stuck || stop_deadline_.load() != stop_deadline;
      });
    auto now = boot_clock::now();
    if (state.has_ended || state.is_stuck
        || (now >= deadline && now < stop_deadline))
      return state;
    // `node_lifecycle` reports a stuck actor, but not a blocked thread that the
    // coordination thread joins.
    if (now >= stop_deadline)
      lifecycle_.update([](auto& progress) {
        progress.is_stuck = true;
        progress.failure =
          util::error{errc::stuck,
                      "the node has not stopped {} after its drain_deadline: "
                      "one of its threads is blocked",
                      to_string(stop_margin)};
      });
  }
}

} // namespace swactor::node_impl
