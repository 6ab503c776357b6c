#include "coordination/etcd/chunk_list.hpp"

#include "coordination/view_reader.hpp"

#include <ranges>
#include <utility>

namespace swactor::coordination::etcd {

namespace {

using coordination::change_view;

/// Appends the changes of `write` to `output`, unless `output` is null.
/// @throws error_exception if `write` is malformed.
void parse_write(std::string_view write, std::vector<change_view>* output) {
  coordination::view_reader reader{write};
  reader.read_changes(output);
  coordination::require_well_formed(reader.get_remaining_bytes().empty());
}

} // namespace

struct chunk_list::node {
  node(chunk next, std::shared_ptr<const node> head)
    : value(std::move(next)),
      previous(std::move(head)),
      byte_count(value.bytes.size() + (previous ? previous->byte_count : 0)) {}

  node(const node&) = delete;

  node& operator=(const node&) = delete;

  /// Iterates, since recursion would overflow the stack on a long list.
  ~node() {
    while (previous.use_count() == 1)
      previous = std::shared_ptr{previous->previous};
  }

  chunk value;
  std::shared_ptr<const node> previous;
  /// The total size of this chunk and all earlier chunks.
  size_t byte_count;
};

const chunk& chunk_list::append(chunk next) {
  head_ = std::make_shared<const node>(std::move(next), head_);
  return head_->value;
}

size_t chunk_list::get_byte_count() const {
  return head_ ? head_->byte_count : 0;
}

std::vector<std::string> chunk_list::assemble_writes() const {
  std::vector<const chunk*> chunks;
  for (const auto* current = head_.get(); current != nullptr;
       current = current->previous.get())
    chunks.push_back(&current->value);
  std::vector<std::string> writes;
  std::string partial_write;
  for (const auto* part : chunks | std::views::reverse) {
    // The previous leader may have left its last write incomplete.
    if (part->is_first)
      partial_write.clear();
    partial_write += part->bytes;
    if (!part->is_last)
      continue;
    if (part->is_compacted)
      writes.clear();
    writes.push_back(std::exchange(partial_write, {}));
  }
  return writes;
}

void chunk_list::merge(
  const coordination::store_snapshot::visitor& visit) const {
  auto writes = assemble_writes();
  std::vector<change_view> changes;
  for (const auto& write : writes)
    parse_write(write, &changes);
  // The compacted write comes first, is sorted, and is most of the input.
  auto unsorted = std::ranges::is_sorted_until(changes, {}, &change_view::key);
  std::ranges::stable_sort(unsorted, changes.end(), {}, &change_view::key);
  std::ranges::inplace_merge(changes, unsorted, {}, &change_view::key);
  for (size_t index = 0; index < changes.size(); ++index) {
    const auto& [key, value] = changes[index];
    if (value && (index + 1 == changes.size() || changes[index + 1].key != key))
      visit(key, *value);
  }
}

void chunk_list::validate() const {
  for (const auto& write : assemble_writes())
    parse_write(write, nullptr);
}

coordination::store_snapshot chunk_list::get_snapshot() const {
  return {[list = *this](const auto& visit) { list.merge(visit); },
          get_byte_count()};
}

} // namespace swactor::coordination::etcd
