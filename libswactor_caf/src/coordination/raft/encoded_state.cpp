#include "coordination/raft/encoded_state.hpp"

#include "coordination/coordinator.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"

namespace swactor::coordination::raft {

namespace {

constexpr uint64_t state_field_count = 4;

struct write_flags {
  bool is_first = false;
  bool is_last = false;
};

write_flags read_store_write(std::string_view command_bytes,
                             std::vector<change_view>* changes) {
  view_reader reader{command_bytes.substr(1)};
  reader.expect_number(field_count<store_write>);
  reader.read_changes(changes);
  write_flags flags{reader.read_flag(), reader.read_flag()};
  require_well_formed(reader.get_remaining_bytes().empty());
  return flags;
}

/// Validates `state`, and returns its decoded part and its encoded store.
std::pair<replicated_state, std::string_view>
split_state(std::string_view state, std::vector<change_view>* staged) {
  view_reader reader{state};
  reader.expect_number(state_field_count);
  auto store = reader.get_remaining_bytes();
  std::string_view previous_key;
  for (uint64_t index = 0, count = reader.read_number(); index < count;
       ++index) {
    auto key = reader.read_string();
    require_well_formed(index == 0 || previous_key < key);
    previous_key = key;
    reader.read_string();
  }
  store.remove_suffix(reader.get_remaining_bytes().size());
  replicated_state decoded{
    reader.read_value<decltype(replicated_state::leases)>(),
    reader.read_value<duration>()};
  reader.read_changes(staged);
  require_well_formed(reader.get_remaining_bytes().empty());
  return {std::move(decoded), store};
}

void put_view(util::codec::writer& writer, std::string_view text) {
  writer.put(text.size());
  writer.bytes += text;
}

} // namespace

bool is_store_write(std::string_view command_bytes) {
  static_assert(
    std::same_as<std::variant_alternative_t<0, command>, store_write>);
  return command_bytes.starts_with('\0');
}

bool is_valid_command(std::string_view command_bytes) {
  try {
    if (is_store_write(command_bytes)) {
      read_store_write(command_bytes, nullptr);
      return true;
    }
    return command_bytes.empty()
           || !std::holds_alternative<store_write>(
             util::decode<command>(command_bytes));
  } catch (const util::error_exception&) {
    return false;
  }
}

replicated_state read_replicated_state(std::string_view state) {
  return split_state(state, nullptr).first;
}

store_snapshot make_store_snapshot(log_prefix prefix) {
  auto byte_count = prefix.base->state.size();
  for (const auto& entry : prefix.entries)
    byte_count += entry->command.size();
  auto shared = std::make_shared<const log_prefix>(std::move(prefix));
  return {[shared](const store_snapshot::visitor& visit) {
            merged_state{*shared}.visit_store(visit);
          },
          byte_count};
}

merged_state::merged_state(const log_prefix& prefix) {
  if (!prefix.base->state.empty())
    std::tie(decoded_, base_store_) =
      split_state(prefix.base->state, &changes_);
  // The changes from this position on belong to a write that is incomplete.
  ptrdiff_t committed_count = 0;
  for (const auto& entry : prefix.entries) {
    if (is_store_write(entry->command)) {
      auto earlier_count = std::ssize(changes_);
      auto flags = read_store_write(entry->command, &changes_);
      // Changes that are still staged at a first part come from a deposed
      // leader.
      if (flags.is_first)
        changes_.erase(changes_.begin() + committed_count,
                       changes_.begin() + earlier_count);
      if (flags.is_last)
        committed_count = std::ssize(changes_);
    } else if (!entry->command.empty()) {
      decoded_.apply(util::decode<command>(entry->command));
    }
  }
  staged_.assign(changes_.begin() + committed_count, changes_.end());
  changes_.resize(committed_count);
  // Reversed, the last change of each key is the one that `unique` keeps.
  std::ranges::reverse(changes_);
  std::ranges::stable_sort(changes_, {}, &change_view::key);
  changes_.erase(std::ranges::unique(changes_, {}, &change_view::key).begin(),
                 changes_.end());
}

void merged_state::visit_store(const store_snapshot::visitor& visit) const {
  auto change = changes_.begin();
  auto visit_next_change = [&] {
    if (const auto& [key, value] = *change++; value)
      visit(key, *value);
  };
  view_reader reader{base_store_};
  for (auto remaining = base_store_.empty() ? 0 : reader.read_number();
       remaining > 0; --remaining) {
    auto key = reader.read_string();
    auto value = reader.read_string();
    while (change != changes_.end() && change->key < key)
      visit_next_change();
    if (change == changes_.end() || change->key != key)
      visit(key, value);
  }
  while (change != changes_.end())
    visit_next_change();
}

std::string merged_state::encode_state() const {
  // An upper bound for the sizes and flags around one key and its value.
  constexpr size_t max_overhead = 22;
  auto decoded_bytes =
    util::encode(decoded_.leases) + util::encode(decoded_.lease_grace_period);
  size_t key_count = 0;
  auto max_size = decoded_bytes.size() + max_overhead;
  visit_store([&](std::string_view key, std::string_view value) {
    ++key_count;
    max_size += key.size() + value.size() + max_overhead;
  });
  for (const auto& [key, value] : staged_)
    max_size += key.size() + value.value_or("").size() + max_overhead;
  util::codec::writer writer;
  writer.bytes.reserve(max_size);
  writer.put(state_field_count);
  writer.put(key_count);
  visit_store([&writer](std::string_view key, std::string_view value) {
    put_view(writer, key);
    put_view(writer, value);
  });
  writer.bytes += decoded_bytes;
  writer.put(staged_.size());
  for (const auto& [key, value] : staged_) {
    writer.put(field_count<store_change>);
    put_view(writer, key);
    writer.put(value.has_value());
    if (value)
      put_view(writer, *value);
  }
  return std::move(writer.bytes);
}

} // namespace swactor::coordination::raft
