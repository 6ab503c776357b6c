#pragma once

#include "coordination/store_snapshot.hpp"
#include "swactor/detail/fields.hpp"

#include <memory>
#include <vector>

namespace swactor::coordination::etcd {

/// The value of `store/NUMBER`: a part of one `encode(std::vector<change>)`.
struct chunk {
  /// Whether the chunk begins a write, and whether it ends a write.
  bool is_first = false;
  bool is_last = false;
  /// Whether the write replaces all earlier ones.
  bool is_compacted = false;
  std::string bytes;

  SWACTOR_FIELDS(is_first, is_last, is_compacted, bytes)
};

/// The store as a persistent list of immutable chunks. Copies share the chunks,
/// and may be used on different threads. Members take constant time unless they
/// say otherwise; destroying the last copy takes linear time.
class chunk_list {
public:
  /// @returns The stored chunk, which lives as long as any list that shares it.
  const chunk& append(chunk next);

  size_t get_byte_count() const;

  /// Visits each key of the store in order. Takes O(n log n) time.
  /// @throws error_exception if a complete write is malformed.
  void merge(const coordination::store_snapshot::visitor& visit) const;

  /// Takes linear time.
  /// @throws error_exception if `merge` would.
  void validate() const;

  coordination::store_snapshot get_snapshot() const;

private:
  struct node;

  /// Returns the complete writes from the last compaction on, oldest first.
  std::vector<std::string> assemble_writes() const;

  std::shared_ptr<const node> head_;
};

} // namespace swactor::coordination::etcd
