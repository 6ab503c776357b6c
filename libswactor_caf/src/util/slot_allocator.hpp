#pragma once

#include <cstdint>
#include <deque>
#include <vector>

namespace swactor::util {

/// Allocates dense indexes into a table. The last one released is reused first.
class slot_allocator {
public:
  uint32_t allocate() {
    if (free_slots_.empty())
      return slot_count_++;
    auto slot = free_slots_.back();
    free_slots_.pop_back();
    return slot;
  }

  void release(uint32_t slot) {
    free_slots_.push_back(slot);
  }

private:
  std::vector<uint32_t> free_slots_;
  uint32_t slot_count_ = 0;
};

/// Returns the element at `index`, and first appends elements as far as needed.
template <class T>
T& get_or_create(std::deque<T>& slots, size_t index) {
  while (slots.size() <= index)
    slots.emplace_back();
  return slots[index];
}

} // namespace swactor::util
