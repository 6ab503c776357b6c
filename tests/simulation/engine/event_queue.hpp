#pragma once

#include "swactor/time.hpp"

#include <algorithm>
#include <functional>
#include <vector>

namespace swactor::sim {

using namespace std::literals;

/// The global virtual clock, which no node can read, and the scheduled actions.
class event_queue {
public:
  using action = std::function<void()>;

  time_point now() const noexcept {
    return now_;
  }

  /// Actions with equal times run in the order in which they were scheduled.
  void schedule_at(time_point due_time, action callback) {
    if (free_slots_.empty()) {
      free_slots_.push_back(static_cast<uint32_t>(actions_.size()));
      actions_.emplace_back();
    }
    actions_[free_slots_.back()] = std::move(callback);
    heap_.push_back(
      {std::max(due_time, now_), ++last_sequence_number_, free_slots_.back()});
    free_slots_.pop_back();
    std::push_heap(heap_.begin(), heap_.end());
  }

  void schedule_after(duration delay, action callback) {
    schedule_at(now_ + delay, std::move(callback));
  }

  /// Runs the actions that are due within `interval`, and advances the clock.
  void run_for(duration interval) {
    auto end = now_ + interval;
    while (!heap_.empty() && heap_.front().due_time <= end) {
      std::pop_heap(heap_.begin(), heap_.end());
      now_ = heap_.back().due_time;
      auto callback =
        std::move(actions_[free_slots_.emplace_back(heap_.back().slot)]);
      heap_.pop_back();
      callback();
    }
    now_ = end;
  }

private:
  struct entry {
    time_point due_time;
    uint32_t sequence_number;
    uint32_t slot;

    /// Inverted, because the standard heap is a max-heap.
    bool operator<(const entry& other) const {
      return due_time != other.due_time
               ? due_time > other.due_time
               : sequence_number > other.sequence_number;
    }
  };

  time_point now_{};
  uint32_t last_sequence_number_ = 0;
  std::vector<entry> heap_;
  std::vector<action> actions_;
  std::vector<uint32_t> free_slots_;
};

} // namespace swactor::sim
