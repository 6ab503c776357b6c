#pragma once

// Isolates the files and sockets of a test from those of concurrent tests.

#include "support/waiting.hpp"
#include "swactor/address.hpp"
#include "util/strings.hpp"

#include <unistd.h>

#include <filesystem>
#include <format>

namespace swactor::test {

/// Returns an unused address: the host is a loopback address derived from the
/// PID, and the port is below the ephemeral range.
inline address allocate_address() {
  static uint16_t port = 14200;
  auto pid = static_cast<unsigned>(getpid());
  return {
    std::format("127.{}.{}.{}", 64 + (pid >> 16), (pid >> 8) & 255, pid & 255),
    ++port};
}

/// A temporary directory, which the destructor removes.
class temp_directory {
public:
  temp_directory() {
    auto pattern =
      (std::filesystem::temp_directory_path() / "swactor-XXXXXX").string();
    REQUIRE(mkdtemp(pattern.data()) != nullptr);
    path_ = pattern;
  }

  temp_directory(const temp_directory&) = delete;
  temp_directory& operator=(const temp_directory&) = delete;

  ~temp_directory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::filesystem::path operator/(std::string_view name) const {
    return path_ / name;
  }

private:
  std::filesystem::path path_;
};

} // namespace swactor::test
