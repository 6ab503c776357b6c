#pragma once

// A node's copy of the revoked keys, which it enforces from its start. The file
// has one fingerprint on each line, and is only appended to.

#include "util/error.hpp"

#include <expected>
#include <filesystem>

namespace swactor::security {

/// Returns the fingerprints in `file`, skipping lines that a crash has torn.
/// A file that does not exist has none.
/// @throws error_exception if it exists and is unreadable.
std::vector<std::string> read_revoked_keys(const std::filesystem::path& file);

/// Appends durably, and creates `file` and its directory if necessary.
std::expected<void, util::error>
append_revoked_keys(const std::filesystem::path& file,
                    const std::vector<std::string>& fingerprints);

} // namespace swactor::security
