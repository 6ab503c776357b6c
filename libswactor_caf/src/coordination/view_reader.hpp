#pragma once

#include "coordination/coordinator.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"

namespace swactor::coordination {

/// A `store_change` that points into encoded bytes.
struct change_view {
  std::string_view key;
  std::optional<std::string_view> value;
};

template <class Record>
inline constexpr uint64_t field_count =
  std::tuple_size_v<decltype(std::declval<Record>().fields())>;

inline void require_well_formed(bool is_well_formed) {
  if (!is_well_formed)
    throw util::error_exception{errc::bad_message,
                                "the encoded store is malformed"};
}

/// Reads the format of `codec::reader`, but returns strings as views.
class view_reader {
public:
  explicit view_reader(std::string_view bytes) : remaining_bytes_(bytes) {}

  std::string_view get_remaining_bytes() const {
    return remaining_bytes_;
  }

  uint64_t read_number() {
    auto number = util::codec::reader{remaining_bytes_}.read<uint64_t>();
    while (static_cast<uint8_t>(remaining_bytes_.front()) >= 0x80)
      remaining_bytes_.remove_prefix(1);
    remaining_bytes_.remove_prefix(1);
    return number;
  }

  void expect_number(uint64_t expected) {
    require_well_formed(read_number() == expected);
  }

  bool read_flag() {
    auto number = read_number();
    require_well_formed(number <= 1);
    return number == 1;
  }

  std::string_view read_string() {
    auto size = read_number();
    require_well_formed(size <= remaining_bytes_.size());
    auto text = remaining_bytes_.substr(0, size);
    remaining_bytes_.remove_prefix(size);
    return text;
  }

  /// Decodes a small value, which must be in its canonical encoding.
  template <class T>
  T read_value() {
    auto value = util::codec::reader{remaining_bytes_}.read<T>();
    auto bytes = util::encode(value);
    require_well_formed(remaining_bytes_.starts_with(bytes));
    remaining_bytes_.remove_prefix(bytes.size());
    return value;
  }

  /// Reads a list of changes, and appends them to `output` unless that is null.
  void read_changes(std::vector<change_view>* output) {
    for (auto remaining = read_number(); remaining > 0; --remaining) {
      expect_number(field_count<store_change>);
      change_view change{read_string(), {}};
      if (read_flag())
        change.value = read_string();
      if (output != nullptr)
        output->push_back(change);
    }
  }

private:
  std::string_view remaining_bytes_;
};

} // namespace swactor::coordination
