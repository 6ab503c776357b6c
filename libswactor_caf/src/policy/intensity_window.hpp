#pragma once

#include "swactor/policy/intensity.hpp"

#include <deque>
#include <vector>

namespace swactor::policy {

/// Restarts that leave an `intensity_window` together, `remaining` from now.
struct restart_group {
  duration remaining{};
  uint32_t count = 0;

  SWACTOR_FIELDS(remaining, count)
};

/// A sliding window of restarts. Each restart expires without a timer, so no
/// state from before a `reset` can take effect after it.
///
/// The window is exact for up to `resolution` restarts. Further ones may expire
/// early by 1/`resolution` of its length, which bounds its memory.
class intensity_window {
public:
  static constexpr int resolution = 1024;

  explicit intensity_window(intensity limit) : limit_(limit) {}

  /// Records a restart and returns true, unless the limit has been reached.
  /// `now` never decreases from one call to the next.
  [[nodiscard]] bool try_record_restart(time_point now);

  /// Returns the number of restarts inside the window.
  size_t get_restart_count(time_point now);

  /// Returns the restarts inside the window, oldest first. Beyond 16 groups,
  /// adjacent ones are merged, and expire with the oldest of them.
  std::vector<restart_group> export_restarts(time_point now) const;

  /// Replaces the restarts by `exported`, if more of those are inside the
  /// window. The call of `export_restarts` that returned them was made `age`
  /// before `now`.
  void import_restarts(const std::vector<restart_group>& exported, duration age,
                       time_point now);

  void reset() noexcept {
    groups_.clear();
    restart_count_ = 0;
  }

private:
  struct group {
    time_point expiry;
    uint32_t restart_count;
  };

  intensity limit_;
  std::deque<group> groups_;
  uint32_t restart_count_ = 0;
};

} // namespace swactor::policy
