#pragma once

// The binary format of messages and log records. It is the same under every
// CAF version, so that a data directory outlives an upgrade of CAF.
//
// Integers and enums are LEB128, signed ones zigzagged. Strings and containers
// start with their size, optionals with a flag, and variants with their index.
// A struct starts with its number of fields: fields that older data lacks keep
// their defaults.

#include "swactor/detail/fields.hpp"
#include "swactor/enum_names.hpp"
#include "util/error.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <variant>

namespace swactor::util::codec {

template <class T>
concept record = requires(T value) { value.fields(); };

template <class T>
concept sequence = requires(T values) { values.emplace_back(); };

template <class T>
concept dictionary = requires { typename T::mapped_type; };

class writer {
public:
  template <class T>
  void put(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      put(std::to_underlying(value));
    } else if constexpr (std::is_unsigned_v<T>) {
      put_number(value);
    } else if constexpr (std::signed_integral<T>) {
      auto doubled = static_cast<uint64_t>(value) << 1;
      put_number(value < 0 ? ~doubled : doubled);
    } else if constexpr (record<T>) {
      put_number(std::tuple_size_v<decltype(value.fields())>);
      std::apply([this](const auto&... field) { (this->put(field), ...); },
                 value.fields());
    } else {
      static_assert(sequence<T> || dictionary<T>, "add SWACTOR_FIELDS");
      put_number(value.size());
      for (const auto& element : value)
        put(element);
    }
  }

  void put(const std::string& text) {
    put_number(text.size());
    if (!text.empty())
      bytes += text;
  }

  void put(std::chrono::nanoseconds value) {
    put(value.count());
  }

  template <class First, class Second>
  void put(const std::pair<First, Second>& pair) {
    put(pair.first);
    put(pair.second);
  }

  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value)
      put(*value);
  }

  template <class... Ts>
  void put(const std::variant<Ts...>& value) {
    put_number(value.index());
    std::visit([this](const auto& alternative) { this->put(alternative); },
               value);
  }

  std::string bytes;

private:
  void put_number(uint64_t value) {
    for (; value >= 0x80; value >>= 7)
      bytes += static_cast<char>(value | 0x80);
    bytes += static_cast<char>(value);
  }
};

/// Decodes untrusted bytes. Beyond `max_reserved_count`, it allocates only for
/// elements that the input contains.
class reader {
public:
  explicit reader(std::string_view bytes) : input_(bytes) {}

  template <class T>
  void get(T& value) {
    if constexpr (named_enum<T>) {
      value = static_cast<T>(get_number(enum_names(T{}).size() - 1));
    } else if constexpr (std::is_enum_v<T>) {
      value = T{read<std::underlying_type_t<T>>()};
    } else if constexpr (std::is_unsigned_v<T>) {
      value = static_cast<T>(get_number(std::numeric_limits<T>::max()));
    } else if constexpr (std::signed_integral<T>) {
      auto zigzag = read<std::make_unsigned_t<T>>();
      value = static_cast<T>((zigzag & 1) != 0 ? ~(zigzag >> 1) : zigzag >> 1);
    } else if constexpr (record<T>) {
      auto remaining_count =
        get_number(std::tuple_size_v<decltype(value.fields())>);
      std::apply(
        [&](auto&... field) {
          ((remaining_count > 0 ? (--remaining_count, this->get(field))
                                : void()),
           ...);
        },
        value.fields());
    } else {
      value.clear();
      auto remaining_count = get_number(input_.size());
      if constexpr (requires { value.reserve(remaining_count); })
        value.reserve(std::min(remaining_count, max_reserved_count));
      for (; remaining_count > 0; --remaining_count) {
        if constexpr (dictionary<T>)
          get(value[read<typename T::key_type>()]);
        else
          get(value.emplace_back());
      }
    }
  }

  void get(std::string& text) {
    auto size = read<size_t>();
    if (size > input_.size())
      throw_malformed();
    text.clear();
    if (size > 0)
      text.append(input_.substr(0, size));
    input_.remove_prefix(size);
  }

  void get(std::chrono::nanoseconds& value) {
    value = std::chrono::nanoseconds{read<int64_t>()};
  }

  template <class T>
  void get(std::optional<T>& value) {
    value.reset();
    if (read<bool>())
      get(value.emplace());
  }

  template <class... Ts>
  void get(std::variant<Ts...>& value) {
    auto index = get_number(sizeof...(Ts) - 1);
    ((index-- == 0 ? get(value.template emplace<Ts>()) : void()), ...);
  }

  template <class T>
  T read() {
    T value{};
    get(value);
    return value;
  }

  void finish() const {
    if (!input_.empty())
      throw_malformed();
  }

private:
  static constexpr uint64_t max_reserved_count = 512;

  [[noreturn]] static void throw_malformed() {
    throw error_exception{errc::bad_message,
                          "the data is damaged, or comes from a later version"};
  }

  uint64_t get_number(uint64_t max) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !input_.empty(); shift += 7) {
      auto byte = static_cast<uint8_t>(input_.front());
      input_.remove_prefix(1);
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80 && value <= max)
        return value;
      if (byte < 0x80)
        break;
    }
    throw_malformed();
  }

  std::string_view input_;
};

} // namespace swactor::util::codec

namespace swactor::util {

template <class T>
std::string encode(const T& value) {
  codec::writer writer;
  writer.put(value);
  return std::move(writer.bytes);
}

/// @throws error_exception unless `bytes` holds exactly one `T`.
template <class T>
T decode(std::string_view bytes) {
  codec::reader reader{bytes};
  auto value = reader.read<T>();
  reader.finish();
  return value;
}

} // namespace swactor::util
