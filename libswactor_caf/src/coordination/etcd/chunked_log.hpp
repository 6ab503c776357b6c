#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/etcd/context.hpp"
#include "coordination/etcd/write_batch.hpp"

namespace swactor::coordination::etcd {

/// The committed store in a leader's memory.
struct store_copy {
  chunk_list chunks;
  store_version version;
};

/// The store during one epoch. In etcd it is a sequence of numbered chunks, so
/// that a write of any size needs few txns. A write commits with its last
/// chunk. A compacted write contains the whole store, and its last txn deletes
/// all earlier chunks.
///
/// Each txn compares the leader key and the store version with the values that
/// this log last wrote, and a txn that writes increments the serial in the
/// leader key. A txn can therefore be retried until a response arrives, and a
/// delayed duplicate has no effect.
///
/// No member does work that grows with the store or with the size of a write.
class chunked_log {
public:
  /// @param backup Replaces the store in etcd if its version is higher.
  chunked_log(context& ctx, const stored<leader_record>& own_record,
              const store_copy& backup);

  chunked_log(const chunked_log&) = delete;

  chunked_log& operator=(const chunked_log&) = delete;

  ~chunked_log();

  /// Tells whether `get_committed` is in etcd, and writes may begin.
  bool is_loaded() const {
    return phase_ == phase::ready;
  }

  /// The version of the result is zero unless `is_loaded()`.
  const store_copy& get_committed() const {
    return committed_;
  }

  /// @pre `is_loaded()`
  void write(std::vector<store_change> changes);

  /// Returns the txn to send, or null. The txn stays the same until
  /// `handle_response`.
  /// @throws error_exception if the chunks in etcd are malformed.
  const txn* get_next_txn();

  /// Reports the commits in `reply`. Returns whether this node is still the
  /// leader.
  /// @throws error_exception if the chunks in etcd are malformed.
  [[nodiscard]] bool handle_response(const response& reply);

private:
  enum class phase : uint8_t { reading, validating, restoring, ready };

  txn make_guarded_txn() const;
  txn make_page_txn() const;
  void load_chunk(const key_value& chunk_entry);
  void finish_reading();
  void record_chunk(const chunk& part);
  void begin_batch();
  void collect_task_result();
  txn make_write_txn();
  void commit_batch();

  context& ctx_;
  leader_record leader_record_;
  etcd_lease_id etcd_lease_;
  /// The version key in etcd once `pending_txn_` has succeeded, and its bytes.
  store_version version_;
  std::optional<std::string> version_bytes_;
  store_copy committed_;
  store_version backup_version_;
  /// Whether `committed_.chunks` is a backup that replaces the chunks in etcd.
  bool is_restore_;
  phase phase_ = phase::reading;
  std::optional<txn> pending_txn_;
  /// The first key of the next page.
  std::string read_cursor_;
  uint64_t next_chunk_number_ = 0;
  /// The cost of reading the last compacted write, and the writes after it.
  size_t compacted_weight_ = 0;
  size_t added_weight_ = 0;

  /// The writes that wait for the current batch, and their approximate size.
  write_batch::write_list queued_writes_;
  size_t queued_bytes_ = 0;

  /// Valid while a background task validates the store or encodes `batch_`.
  std::future<write_batch> task_;
  std::optional<write_batch> batch_;
  size_t batch_write_count_ = 0;
  size_t sent_chunk_count_ = 0;
};

} // namespace swactor::coordination::etcd
