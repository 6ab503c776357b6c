#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/etcd/chunk_list.hpp"

namespace swactor::coordination::etcd {

/// By default etcd accepts 1.5 MiB in one request, which has several chunks.
inline constexpr size_t max_chunk_bytes = size_t{32} << 10;

/// Consecutive writes, encoded as one atomic write and split into chunks.
struct write_batch {
  using write_list = std::vector<std::vector<store_change>>;

  /// Takes time linear in `writes`, and in `store` too if `is_compacted`.
  /// @param is_compacted Whether the new chunks replace those of `store`.
  /// @throws error_exception if `is_compacted` and `store` is malformed.
  static write_batch make(chunk_list store, const write_list& writes,
                          bool is_compacted);

  /// The store once the batch has committed.
  chunk_list store;
  /// The chunks to send, which `store` owns.
  std::vector<const chunk*> chunks{};
};

} // namespace swactor::coordination::etcd
