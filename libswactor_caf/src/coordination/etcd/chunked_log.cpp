#include "coordination/etcd/chunked_log.hpp"

#include "coordination/coordinator.hpp"
#include "util/assert.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <format>

namespace swactor::coordination::etcd {

namespace {

// By default, etcd accepts 128 operations and 1.5 MiB in one request.
constexpr size_t max_chunks_per_txn = 8;
constexpr size_t max_chunks_per_page = 64;

/// The weight of a chunk in addition to its bytes. It bounds the number of
/// pages that a new leader reads.
constexpr size_t chunk_overhead = 1024;

/// The log is compacted once the weight added since the last compaction exceeds
/// both this value and the weight of the compacted write.
constexpr size_t min_compaction_weight = size_t{256} << 10;

/// Smaller batches are encoded inline, which saves two thread switches.
constexpr size_t max_inline_bytes = max_chunk_bytes;

/// Pads `number` with zeros, so that the keys sort in numeric order.
std::string format_chunk_key(const key_layout& keys, uint64_t number) {
  return std::format("{}{:020}", keys.store, number);
}

/// Stops counting once the result exceeds `max_inline_bytes`.
size_t estimate_size(const std::vector<store_change>& changes) {
  size_t byte_count = 0;
  for (const auto& [key, value] : changes) {
    byte_count += 32 + key.size() + (value ? value->size() : 0);
    if (byte_count > max_inline_bytes)
      break;
  }
  return byte_count;
}

util::error make_load_error(const std::string& key, const std::string& reason) {
  return util::error{errc::storage,
                     "the store in etcd cannot be read at {}: {}", quote(key),
                     reason};
}

} // namespace

chunked_log::chunked_log(context& ctx, const stored<leader_record>& own_record,
                         const store_copy& backup)
  : ctx_(ctx),
    leader_record_(static_cast<const leader_record&>(own_record)),
    etcd_lease_(own_record.etcd_lease),
    version_(ctx.snapshot.version),
    version_bytes_(ctx.snapshot.make_unchanged_compare(ctx.keys.version).value),
    backup_version_(backup.version),
    is_restore_(backup.version > version_),
    read_cursor_(format_chunk_key(ctx.keys, 0)) {
  if (is_restore_)
    committed_.chunks = backup.chunks;
}

chunked_log::~chunked_log() {
  ctx_.tasks.destroy_in_background(std::move(committed_),
                                   std::move(queued_writes_), std::move(task_),
                                   std::move(batch_));
}

txn chunked_log::make_guarded_txn() const {
  // The range also makes etcd linearize a txn that writes nothing. Any member
  // would answer a txn without operations from its local state.
  return {{{ctx_.keys.leader, util::encode(leader_record_)},
           {ctx_.keys.version, version_bytes_}},
          {},
          {range{ctx_.keys.leader}}};
}

const txn* chunked_log::get_next_txn() {
  if (!pending_txn_) {
    collect_task_result();
    if (!task_.valid() && !batch_ && !queued_writes_.empty())
      begin_batch();
    if (phase_ == phase::reading)
      pending_txn_ = make_page_txn();
    else if (batch_)
      pending_txn_ = make_write_txn();
  }
  return pending_txn_ ? &*pending_txn_ : nullptr;
}

bool chunked_log::handle_response(const response& reply) {
  // If the response to an earlier attempt was lost, that attempt may have
  // succeeded. The leader key then has the expected serial.
  if (!reply.succeeded
      && (!batch_ || batch_->chunks.empty() || reply.kvs.empty()
          || reply.kvs[0].value != util::encode(leader_record_)))
    return false;
  pending_txn_.reset();
  if (phase_ == phase::reading) {
    for (const auto& chunk_entry : reply.kvs)
      load_chunk(chunk_entry);
    if (!reply.more)
      finish_reading();
  } else if (batch_ && sent_chunk_count_ == batch_->chunks.size()) {
    commit_batch();
  }
  return true;
}

void chunked_log::collect_task_result() try {
  if (!task_.valid() || task_.wait_for(duration{}) != std::future_status::ready)
    return;
  batch_ = task_.get();
  if (phase_ == phase::validating)
    commit_batch();
} catch (const std::exception& cause) {
  throw util::error_exception{make_load_error(ctx_.keys.store, cause.what())};
}

// -- reading ------------------------------------------------------------------

txn chunked_log::make_page_txn() const {
  // Only this leader writes, so the pages need no common revision, which etcd
  // might compact. ':' follows the digits.
  auto page = make_guarded_txn();
  page.success = {
    range{read_cursor_, ctx_.keys.store + ':', max_chunks_per_page}};
  return page;
}

void chunked_log::load_chunk(const key_value& chunk_entry) try {
  read_cursor_ = chunk_entry.key + '\0';
  auto number = util::parse_number<uint64_t>(
    std::string_view{chunk_entry.key}.substr(ctx_.keys.store.size()));
  // A restore replaces these chunks, so only the next free number matters.
  if (is_restore_) {
    next_chunk_number_ = number ? *number + 1 : next_chunk_number_;
    return;
  }
  auto part = util::decode<chunk>(chunk_entry.value);
  if (!number
      || (next_chunk_number_ == 0 ? !part.is_first || !part.is_compacted
                                  : *number != next_chunk_number_))
    throw util::error_exception{errc::storage,
                                "the preceding chunk is missing"};
  next_chunk_number_ = *number;
  record_chunk(committed_.chunks.append(std::move(part)));
} catch (const util::error_exception& cause) {
  throw util::error_exception{make_load_error(chunk_entry.key, cause.what())};
}

void chunked_log::finish_reading() {
  if (is_restore_) {
    ctx_.log(log_level::warning, "etcd lacks committed writes; restoring the "
                                 "store from this node's memory");
    phase_ = phase::restoring;
    return begin_batch();
  }
  if (next_chunk_number_ < version_.chunk_end)
    throw util::error_exception{
      make_load_error(format_chunk_key(ctx_.keys, version_.chunk_end - 1),
                      "the key is missing")};
  phase_ = phase::validating;
  task_ = ctx_.tasks.compute_in_background(
    [store = committed_.chunks] {
      store.validate();
      return write_batch{store};
    },
    ctx_.on_task_done);
}

void chunked_log::record_chunk(const chunk& part) {
  ++next_chunk_number_;
  if (part.is_compacted && part.is_first)
    compacted_weight_ = 0;
  if (part.is_compacted && part.is_last)
    added_weight_ = 0;
  (part.is_compacted ? compacted_weight_ : added_weight_) +=
    part.bytes.size() + chunk_overhead;
}

// -- writing ------------------------------------------------------------------

void chunked_log::write(std::vector<store_change> changes) {
  SWACTOR_ASSERT(is_loaded());
  queued_bytes_ += estimate_size(changes);
  queued_writes_.push_back(std::move(changes));
}

void chunked_log::begin_batch() {
  auto writes = std::exchange(queued_writes_, {});
  auto byte_count = std::exchange(queued_bytes_, 0);
  batch_write_count_ = writes.size();
  sent_chunk_count_ = 0;
  bool is_restoring = phase_ == phase::restoring;
  if (byte_count == 0 && !is_restoring) {
    batch_ = write_batch{committed_.chunks};
    return;
  }
  bool is_compacted =
    is_restoring || next_chunk_number_ == 0
    || added_weight_ > std::max(compacted_weight_, min_compaction_weight);
  if (is_compacted)
    byte_count += committed_.chunks.get_byte_count();
  auto make_batch = [store = committed_.chunks, writes = std::move(writes),
                     is_compacted] {
    return write_batch::make(store, writes, is_compacted);
  };
  if (byte_count <= max_inline_bytes)
    batch_ = make_batch();
  else
    task_ = ctx_.tasks.compute_in_background(std::move(make_batch),
                                             ctx_.on_task_done);
}

txn chunked_log::make_write_txn() {
  auto result = make_guarded_txn();
  const auto& chunks = batch_->chunks;
  if (chunks.empty())
    return result;
  while (sent_chunk_count_ < chunks.size()
         && result.success.size() < max_chunks_per_txn) {
    const auto& part = *chunks[sent_chunk_count_++];
    result.success.emplace_back(
      put{format_chunk_key(ctx_.keys, next_chunk_number_), util::encode(part)});
    record_chunk(part);
  }
  if (sent_chunk_count_ == chunks.size()) {
    if (chunks.back()->is_compacted)
      result.success.emplace_back(delete_range{
        ctx_.keys.store,
        format_chunk_key(ctx_.keys, next_chunk_number_ - chunks.size())});
    // A restore keeps the backup's epoch, so that a newer backup still wins.
    version_ = phase_ == phase::restoring
                 ? store_version{backup_version_.epoch,
                                 backup_version_.serial + 1, next_chunk_number_}
                 : store_version{leader_record_.epoch, leader_record_.serial,
                                 next_chunk_number_};
    version_bytes_ = util::encode(version_);
    result.success.emplace_back(put{ctx_.keys.version, *version_bytes_});
  }
  ++leader_record_.serial;
  result.success.emplace_back(
    put{ctx_.keys.leader, util::encode(leader_record_), etcd_lease_});
  return result;
}

void chunked_log::commit_batch() {
  SWACTOR_ASSERT(batch_.has_value());
  auto batch = *std::exchange(batch_, std::nullopt);
  auto previous = std::exchange(committed_, {batch.store, version_});
  if (!batch.chunks.empty() && batch.chunks.back()->is_compacted)
    ctx_.tasks.destroy_in_background(std::move(previous));
  phase_ = phase::ready;
  for (auto remaining_count = std::exchange(batch_write_count_, 0);
       remaining_count > 0; --remaining_count)
    ctx_.events.on_committed();
}

} // namespace swactor::coordination::etcd
