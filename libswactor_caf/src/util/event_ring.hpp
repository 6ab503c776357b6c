#pragma once

#include <cstdint>
#include <deque>
#include <ranges>
#include <utility>

namespace swactor::util {

/// The latest `capacity` events of a stream, with consecutive serial numbers
/// from 0. A reader keeps the serial of the next event that it needs.
template <class Event>
class event_ring {
public:
  explicit event_ring(size_t capacity) : capacity_(capacity) {}

  /// Drops the oldest event if the ring is full.
  void push(Event event) {
    if (events_.size() == capacity_) {
      events_.pop_front();
      ++first_serial_;
    }
    events_.push_back(std::move(event));
  }

  /// Returns the serial that the next `push` assigns.
  uint64_t get_end_serial() const noexcept {
    return first_serial_ + events_.size();
  }

  /// Returns how many events from `serial` on have been dropped.
  uint64_t get_dropped_count(uint64_t serial) const noexcept {
    return serial < first_serial_ ? first_serial_ - serial : 0;
  }

  /// Returns a view of the retained events from `serial` on.
  auto get_events(uint64_t serial = 0) const {
    return std::views::drop(events_,
                            serial + get_dropped_count(serial) - first_serial_);
  }

  /// Drops all events. Serials continue.
  void clear() noexcept {
    first_serial_ = get_end_serial();
    events_.clear();
  }

private:
  size_t capacity_;
  uint64_t first_serial_ = 0;
  std::deque<Event> events_;
};

} // namespace swactor::util
