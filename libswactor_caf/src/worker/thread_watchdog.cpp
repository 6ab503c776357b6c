#include "worker/thread_watchdog.hpp"

#include <algorithm>
#include <format>

namespace swactor::worker {

thread_watchdog::thread_watchdog(node_effects& effects,
                                 coordination::timing timers)
  : effects_(effects),
    parts_(all_node_components.size(), part_state{stall_detector{timers}}) {}

void thread_watchdog::tick() {
  for (auto part : all_node_components) {
    auto& [detector, has_ended] = parts_[std::to_underlying(part)];
    if (!has_ended && detector.update(effects_.sample_activity(part)))
      effects_.probe(part);
  }
}

void thread_watchdog::set_ended(node_component part) {
  parts_[std::to_underlying(part)].has_ended = true;
}

bool thread_watchdog::is_responsive(node_component part) const {
  const auto& [detector, has_ended] = parts_[std::to_underlying(part)];
  return !has_ended && !detector.is_stalled();
}

bool thread_watchdog::have_all_ended() const {
  return std::ranges::all_of(parts_, &part_state::has_ended);
}

std::string thread_watchdog::describe_stall() const {
  for (auto part : all_node_components) {
    const auto& [detector, has_ended] = parts_[std::to_underlying(part)];
    if (!has_ended && detector.is_stalled())
      return std::format("the node's {} has handled no message for over {}",
                         name_of(part), to_string(detector.get_timeout()));
  }
  return {};
}

} // namespace swactor::worker
