#pragma once

#include "util/name_index.hpp"
#include "util/slot_allocator.hpp"

#include <deque>
#include <utility>

namespace swactor::util {

/// The index of a record in a `name_map`.
using slot_index = uint32_t;

inline constexpr slot_index invalid_index = name_index::invalid_id;

/// Records with distinct, non-empty names, which `Record::key` returns. A
/// record keeps its address and its index until it is extracted. Iteration is
/// in index order, and so independent of the hash function.
template <class Record>
class name_map {
public:
  slot_index find_index(std::string_view name) const {
    return index_.find(
      name, [this](slot_index index) { return records_[index].get_key(); });
  }

  auto* find(this auto& self, std::string_view name) {
    auto index = self.find_index(name);
    return index == invalid_index ? nullptr : &self[index];
  }

  auto& operator[](this auto& self, slot_index index) noexcept {
    return self.records_[index];
  }

  /// Returns the upper bound of all indexes. A free slot has an empty key.
  size_t get_slot_count() const noexcept {
    return records_.size();
  }

  /// @pre No record has the name of `record`.
  slot_index insert(Record&& record) {
    auto index = slots_.allocate();
    index_.insert(record.get_key(), index);
    get_or_create(records_, index) = std::move(record);
    return index;
  }

  Record extract(slot_index index) {
    index_.erase(records_[index].get_key(), index);
    slots_.release(index);
    return std::exchange(records_[index], {});
  }

  /// `visit` may extract the record that it is given.
  void for_each(this auto& self, auto visit) {
    for (slot_index index = 0; index < self.records_.size(); ++index)
      if (!self[index].get_key().empty())
        visit(self[index]);
  }

private:
  std::deque<Record> records_;
  slot_allocator slots_;
  name_index index_;
};

} // namespace swactor::util
