#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace swactor::util {

/// A hash index from names to record ids, with eight bytes for each slot. The
/// names stay in the records: `get_name` maps an id to its name.
class name_index {
public:
  static constexpr uint32_t invalid_id = UINT32_MAX;

  size_t size() const noexcept {
    return size_;
  }

  /// Returns `invalid_id` if no record has that name.
  template <class GetName>
  uint32_t find(std::string_view name, GetName get_name) const {
    if (size_ == 0)
      return invalid_id;
    auto name_hash = hash(name);
    for (auto position = name_hash & mask_; slots_[position].id != invalid_id;
         position = (position + 1) & mask_)
      if (slots_[position].hash == name_hash
          && get_name(slots_[position].id) == name)
        return slots_[position].id;
    return invalid_id;
  }

  /// Reserves slots for `count` names in total.
  void reserve(size_t count);

  /// @pre Neither `name` nor `id` is in the index.
  void insert(std::string_view name, uint32_t id);

  /// @pre `name` is in the index, with `id`.
  void erase(std::string_view name, uint32_t id);

private:
  struct slot {
    uint32_t hash = 0;
    uint32_t id = invalid_id;
  };

  static uint32_t hash(std::string_view name) noexcept {
    return static_cast<uint32_t>(std::hash<std::string_view>{}(name));
  }

  void insert_slot(slot entry);

  /// Open addressing with linear probing, at most four fifths full.
  std::vector<slot> slots_;
  uint32_t mask_ = 0;
  size_t size_ = 0;
};

} // namespace swactor::util
