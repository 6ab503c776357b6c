#pragma once

#include "supervision/spec_validator.hpp"
#include "swactor/node_config.hpp"

namespace swactor::config {

inline constexpr size_t max_file_size = size_t{64} << 20;

/// The maximum numbers of tables, and of keys and list items, in a file. With
/// `max_file_size`, they keep the memory for reading any file well below 2 GiB.
inline constexpr size_t max_table_count = 200'000;
inline constexpr size_t max_value_count = 2'000'000;

/// Reading ends at this many errors.
inline constexpr size_t max_error_count = 1000;

/// The maximum number of parts of a dotted key, such as the three of
/// `args.db.host`.
inline constexpr size_t max_key_parts = 32;

/// The maximum number of dots in all dotted keys of a file, outside table
/// headers.
inline constexpr size_t max_key_dots = 100'000;

/// The maximum size in bytes of the dotted name of an argument.
inline constexpr size_t max_argument_name_size = 255;

/// Reads a node's config file, and checks its trees against `rules`.
/// @throws error_exception of `errc::invalid_config` with all errors in file
/// order, each as a line `FILE:LINE: KEY: cause`. A syntax error is reported
/// alone.
node_config read_file(const std::filesystem::path& file,
                      const supervision::validation_context& rules,
                      const config_overrides& overrides = {});

/// Like `read_file`, for a file at `path` that contains `text`.
node_config read_text(std::string_view text, const std::filesystem::path& path,
                      const supervision::validation_context& rules,
                      const config_overrides& overrides = {});

/// Reads a file for its trees. It may be a node's, or hold only
/// `[[supervisor]]` tables. Child types and custom strategies are left for the
/// cluster to check.
node_config read_trees_file(const std::filesystem::path& path);

} // namespace swactor::config
