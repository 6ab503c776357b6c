#pragma once

#include <functional>
#include <map>
#include <string>

namespace swactor::coordination {

/// An immutable view of the store. A coordinator creates one in constant time;
/// the cost that grows with the store falls on the thread that reads it.
class store_snapshot {
public:
  using visitor =
    std::function<void(std::string_view key, std::string_view value)>;

  store_snapshot() = default;

  /// @param read Calls its argument once for each key, in any order. It must be
  ///             safe on any thread, also after the coordinator is destroyed.
  /// @param byte_count The approximate size of all keys and values.
  store_snapshot(std::function<void(const visitor&)> read, size_t byte_count)
    : read_(std::move(read)), byte_count_(byte_count) {}

  explicit store_snapshot(std::map<std::string, std::string> entries) {
    for (const auto& [key, value] : entries)
      byte_count_ += key.size() + value.size();
    read_ = [entries = std::move(entries)](const visitor& visit) {
      for (const auto& [key, value] : entries)
        visit(key, value);
    };
  }

  /// Visits each key once. The arguments of `visit` are valid during that call.
  /// @throws error_exception if the stored bytes are malformed.
  void for_each(const visitor& visit) const {
    if (read_)
      read_(visit);
  }

  size_t get_byte_count() const noexcept {
    return byte_count_;
  }

private:
  std::function<void(const visitor&)> read_;
  size_t byte_count_ = 0;
};

} // namespace swactor::coordination
