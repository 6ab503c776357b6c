#include "util/name_index.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace swactor::util {

void name_index::reserve(size_t count) {
  if (count * 5 <= slots_.size() * 4)
    return;
  auto old_slots =
    std::exchange(slots_, std::vector<slot>(std::bit_ceil(count * 5 / 4 + 4)));
  mask_ = static_cast<uint32_t>(slots_.size() - 1);
  for (auto entry : old_slots)
    if (entry.id != invalid_id)
      insert_slot(entry);
}

void name_index::insert(std::string_view name, uint32_t id) {
  reserve(++size_);
  insert_slot({hash(name), id});
}

void name_index::erase(std::string_view name, uint32_t id) {
  --size_;
  auto hole = hash(name) & mask_;
  while (slots_[hole].id != id)
    hole = (hole + 1) & mask_;
  // Backward-shift deletion: an entry fills the hole unless that precedes its
  // home slot.
  for (auto position = (hole + 1) & mask_; slots_[position].id != invalid_id;
       position = (position + 1) & mask_)
    if (((position - slots_[position].hash) & mask_)
        >= ((position - hole) & mask_))
      slots_[std::exchange(hole, position)] = slots_[position];
  slots_[hole] = {};
}

void name_index::insert_slot(slot entry) {
  auto position = entry.hash & mask_;
  while (slots_[position].id != invalid_id)
    position = (position + 1) & mask_;
  slots_[position] = entry;
}

} // namespace swactor::util
