#include "util/timer_heap.hpp"

#include <utility>

namespace swactor::util {

void timer_heap::set(uint32_t key, time_point deadline) {
  if (deadline == never)
    return cancel(key);
  if (key >= positions_.size())
    positions_.resize(size_t{key} + 1, invalid_position);
  if (positions_[key] == invalid_position) {
    positions_[key] = static_cast<uint32_t>(heap_.size());
    heap_.emplace_back();
  }
  sift(positions_[key], {deadline, key});
}

void timer_heap::cancel(uint32_t key) {
  if (!contains(key))
    return;
  auto position = std::exchange(positions_[key], invalid_position);
  auto last = heap_.back();
  heap_.pop_back();
  if (position < heap_.size())
    sift(position, last);
}

std::optional<uint32_t> timer_heap::pop_due(time_point now) {
  if (heap_.empty() || heap_.front().first > now)
    return std::nullopt;
  auto key = heap_.front().second;
  cancel(key);
  return key;
}

void timer_heap::sift(size_t position, entry value) {
  auto store = [&](entry stored) {
    heap_[position] = stored;
    positions_[stored.second] = static_cast<uint32_t>(position);
  };
  while (position > 0 && value.first < heap_[(position - 1) / 2].first) {
    store(heap_[(position - 1) / 2]);
    position = (position - 1) / 2;
  }
  for (auto child = 2 * position + 1; child < heap_.size();
       child = 2 * position + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1].first < heap_[child].first)
      ++child;
    if (value.first <= heap_[child].first)
      break;
    store(heap_[child]);
    position = child;
  }
  store(value);
}

} // namespace swactor::util
