#pragma once

#include <toml++/toml.h>

#include <set>
#include <string>
#include <vector>

namespace swactor::config {

/// A parsed config file, and the errors that have been found in it.
class document {
public:
  /// `text` must outlive the document.
  /// @throws error_exception if it is not TOML, or exceeds a limit.
  document(std::string_view text, std::string_view file_name);

  const toml::table& get_root() const noexcept {
    return root_;
  }

  /// Returns a number as it was written, which distinguishes 1.10 from 1.1.
  std::string_view get_source_text(const toml::node& number) const;

  /// @throws error_exception as `throw_errors` does, from `max_error_count`
  /// errors on.
  void add_error(const toml::node& node, std::string_view key,
                 std::string_view cause);

  /// Records that the value of `key` was rejected, so that later checks do not
  /// also report the default that replaces it.
  void mark_rejected(const toml::node& node, std::string key) {
    rejected_keys_.emplace(&node, std::move(key));
  }

  bool is_rejected(const toml::node& node, std::string key) const {
    return rejected_keys_.contains({&node, std::move(key)});
  }

  /// @throws error_exception that lists the errors in file order, if there are
  /// any.
  void throw_errors();

private:
  struct located_error {
    toml::source_position position;
    std::string text;
  };

  /// The parser's positions count characters. `stride_offsets_` has the byte
  /// offset of every `stride`-th character.
  static constexpr size_t stride = 64;

  /// toml++ recurses once for each part of a key, and searches all earlier
  /// dotted keys for each new one. It limits neither.
  void check_dotted_key_limits() const;

  /// A table or a value takes hundreds of times its size in the file.
  void check_node_count_limits() const;

  void index_characters();

  size_t get_byte_offset(toml::source_position position) const;

  /// Throws an error for the line that contains the byte `offset`.
  [[noreturn]] void throw_error_at(size_t offset, std::string_view cause) const;

  std::string_view text_;
  std::string file_name_;
  /// For each line, the number of characters before it.
  std::vector<uint32_t> line_starts_;
  std::vector<size_t> stride_offsets_;
  toml::table root_;
  std::vector<located_error> errors_;
  std::set<std::pair<const toml::node*, std::string>> rejected_keys_;
};

} // namespace swactor::config
