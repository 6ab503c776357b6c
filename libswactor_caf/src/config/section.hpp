#pragma once

#include "config/document.hpp"
#include "config/values.hpp"
#include "policy/constraint.hpp"
#include "swactor/arguments.hpp"
#include "swactor/policy/capabilities.hpp"
#include "util/error.hpp"

namespace swactor::config {

/// Reads one table of a document. An error is added to the document and reading
/// continues, so that one run finds all errors. Keys must outlive the section.
class section {
public:
  /// `prefix`, such as `node.`, precedes each key in messages.
  section(document& file, const toml::table& table, std::string prefix)
    : file_(&file), table_(&table), prefix_(std::move(prefix)) {}

  /// Returns the value of `key`, or null, and records `key` as a known key.
  const toml::node* find(std::string_view key);

  /// Stores the value of `key` in `result`. Returns false if the value is
  /// absent or invalid.
  template <class T>
  bool read(std::string_view key, T& result) {
    const auto* value = find(key);
    return value != nullptr && try_convert(key, *value, result);
  }

  template <class T>
  bool read(std::string_view key, std::vector<T>& result) {
    const auto* value = find(key);
    if (value == nullptr)
      return false;
    for (const auto* item : get_items(*value))
      if (T element{}; try_convert(key, *item, element))
        result.push_back(std::move(element));
    return true;
  }

  /// Flattens a table: nested tables become dotted keys, and scalars become
  /// strings.
  bool read(std::string_view key, arguments& result);

  bool read(std::string_view key, resource_map& result);

  /// Like `read`, for a key that must be given.
  template <class T>
  bool read_required(std::string_view key, T& result) {
    if (!table_->contains(key))
      reject(key, "this key is required");
    return read(key, result);
  }

  /// Returns the table at `key`, if there is one.
  std::optional<section> find_table(std::string_view key);

  /// Returns the tables of the list at `key`.
  std::vector<section> find_tables(std::string_view key);

  /// Reports each key that has not been passed to `find`.
  void reject_unknown_keys();

  /// Reports that the value of `key`, or its part `node`, is invalid.
  void reject(std::string_view key, std::string_view cause,
              const toml::node* node = nullptr) const;

  /// Reports an error that a later check has found at the dotted `path`, unless
  /// the value there has already been rejected.
  void report_at_path(std::string_view path, std::string_view cause) const;

  /// Tells whether the file has a value at the dotted `path`.
  bool contains_path(std::string_view path) const {
    return static_cast<bool>(table_->at_path(path));
  }

  const toml::table& get_entries() const noexcept {
    return *table_;
  }

private:
  template <class T>
  bool try_convert(std::string_view key, const toml::node& value,
                   T& result) const {
    try {
      convert(value, result);
      return true;
    } catch (const util::error_exception& cause) {
      reject(key, cause.what(), &value);
      return false;
    }
  }

  void flatten(std::string_view key, const toml::table& from,
               const std::string& prefix, arguments& result) const;

  document* file_;
  const toml::table* table_;
  std::string prefix_;
  std::vector<std::string_view> known_keys_;
};

} // namespace swactor::config
