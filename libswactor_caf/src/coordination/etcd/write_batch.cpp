#include "coordination/etcd/write_batch.hpp"

#include "coordination/coordinator.hpp"
#include "util/codec.hpp"

namespace swactor::coordination::etcd {

namespace {

std::string encode_writes(const write_batch::write_list& writes) {
  size_t change_count = 0;
  for (const auto& changes : writes)
    change_count += changes.size();
  util::codec::writer output;
  output.put(change_count);
  for (const auto& changes : writes)
    for (const auto& change : changes)
      output.put(change);
  return std::move(output.bytes);
}

std::string encode_store(const chunk_list& store) {
  size_t entry_count = 0;
  util::codec::writer entries;
  store.merge([&](std::string_view key, std::string_view value) {
    entries.put(store_change{std::string{key}, std::string{value}});
    ++entry_count;
  });
  return util::encode(entry_count) + std::move(entries.bytes);
}

} // namespace

write_batch write_batch::make(chunk_list store, const write_list& writes,
                              bool is_compacted) {
  auto bytes = encode_writes(writes);
  if (is_compacted) {
    store.append(
      {.is_first = true, .is_last = true, .bytes = std::move(bytes)});
    bytes = encode_store(std::exchange(store, {}));
  }
  write_batch result{std::move(store)};
  for (size_t offset = 0; offset < bytes.size(); offset += max_chunk_bytes)
    result.chunks.push_back(&result.store.append(
      {offset == 0, bytes.size() - offset <= max_chunk_bytes, is_compacted,
       bytes.substr(offset, max_chunk_bytes)}));
  return result;
}

} // namespace swactor::coordination::etcd
