#pragma once

#include "swactor/time.hpp"

#include <cstdint>
#include <optional>
#include <vector>

namespace swactor::util {

/// An indexed binary heap with at most one deadline for each small integer key.
/// Setting or cancelling a deadline removes the previous one, so no stale timer
/// can fire.
class timer_heap {
public:
  /// Sets or moves a deadline; `never` cancels it.
  void set(uint32_t key, time_point deadline);

  void cancel(uint32_t key);

  bool contains(uint32_t key) const noexcept {
    return key < positions_.size() && positions_[key] != invalid_position;
  }

  /// Returns a key's deadline, or `never`.
  time_point get_deadline(uint32_t key) const noexcept {
    return contains(key) ? heap_[positions_[key]].first : never;
  }

  /// Returns the earliest deadline, or `never`.
  time_point get_next_deadline() const noexcept {
    return heap_.empty() ? never : heap_.front().first;
  }

  /// Removes and returns the earliest key that is due. Ties are in no
  /// particular order, which makes many equal deadlines cheap.
  std::optional<uint32_t> pop_due(time_point now);

private:
  using entry = std::pair<time_point, uint32_t>;

  static constexpr uint32_t invalid_position = UINT32_MAX;

  /// Sifts `value` up or down from the free `position`.
  void sift(size_t position, entry value);

  std::vector<entry> heap_;
  std::vector<uint32_t> positions_;
};

} // namespace swactor::util
