#include "policy/intensity_window.hpp"

#include "util/clock.hpp"

#include <algorithm>
#include <utility>

namespace swactor::policy {

bool intensity_window::try_record_restart(time_point now) {
  if (get_restart_count(now) >= limit_.restarts)
    return false;
  auto expiry = util::add_saturating(now, limit_.within);
  if (restart_count_++ >= resolution
      && expiry - groups_.back().expiry <= limit_.within / resolution)
    ++groups_.back().restart_count;
  else
    groups_.push_back({expiry, 1});
  return true;
}

size_t intensity_window::get_restart_count(time_point now) {
  for (; !groups_.empty() && groups_.front().expiry <= now; groups_.pop_front())
    restart_count_ -= groups_.front().restart_count;
  return restart_count_;
}

std::vector<restart_group>
intensity_window::export_restarts(time_point now) const {
  constexpr size_t max_group_count = 16;
  auto stride = (groups_.size() + max_group_count - 1) / max_group_count;
  std::vector<restart_group> result;
  size_t index = 0;
  for (const auto& [expiry, count] : groups_) {
    if (expiry <= now)
      continue;
    if (index++ % stride == 0)
      result.push_back({expiry - now, 0});
    result.back().count += count;
  }
  return result;
}

void intensity_window::import_restarts(
  const std::vector<restart_group>& exported, duration age, time_point now) {
  intensity_window imported{limit_};
  for (const auto& [remaining, count] : exported) {
    if (remaining <= age)
      continue;
    imported.groups_.push_back(
      {util::add_saturating(now, std::min(remaining - age, limit_.within)),
       count});
    imported.restart_count_ += count;
  }
  if (imported.restart_count_ > get_restart_count(now))
    *this = std::move(imported);
}

} // namespace swactor::policy
