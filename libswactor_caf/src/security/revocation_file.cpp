#include "security/revocation_file.hpp"

#include "util/error.hpp"
#include "util/key_fingerprint.hpp"
#include "util/strings.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <format>
#include <fstream>

namespace swactor::security {

namespace {

util::error make_file_error(std::string_view action,
                            const std::filesystem::path& file, int error) {
  return util::error{errc::storage, "cannot {} the revoked keys in {}: {}",
                     action, printable(file.string()),
                     std::generic_category().message(error)};
}

/// Writes `text` to `path` and flushes it to disk. Returns 0 or an `errno`.
int write_and_sync(const std::filesystem::path& path, int flags,
                   std::string_view text) {
  int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0600);
  if (descriptor < 0)
    return errno;
  ssize_t size = 0;
  while (!text.empty()
         && (size = write(descriptor, text.data(), text.size())) > 0)
    text.remove_prefix(static_cast<size_t>(size));
  int error = text.empty() && fsync(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  return error;
}

} // namespace

std::vector<std::string> read_revoked_keys(const std::filesystem::path& file) {
  std::ifstream input{file};
  if (!input && errno != ENOENT && errno != ENOTDIR)
    throw util::error_exception{make_file_error("read", file, errno)};
  std::vector<std::string> fingerprints;
  for (std::string line; std::getline(input, line);)
    if (util::is_key_fingerprint(line))
      fingerprints.push_back(line);
  return fingerprints;
}

std::expected<void, util::error>
append_revoked_keys(const std::filesystem::path& file,
                    const std::vector<std::string>& fingerprints) {
  std::error_code ignored;
  create_directories(file.parent_path(), ignored);
  // The leading newline terminates a torn line.
  int error =
    write_and_sync(file, O_WRONLY | O_CREAT | O_APPEND,
                   std::format("\n{}\n", util::join(fingerprints, "\n")));
  if (error == 0)
    error = write_and_sync(file.parent_path(), O_RDONLY | O_DIRECTORY, {});
  if (error != 0)
    return std::unexpected{make_file_error("save", file, error)};
  return {};
}

} // namespace swactor::security
