#pragma once

#include "support/child_process.hpp"
#include "support/waiting.hpp"

#include <format>
#include <fstream>
#include <sstream>

namespace swactor::test {

inline std::string read_file(const std::filesystem::path& file) {
  std::ostringstream text;
  text << std::ifstream{file}.rdbuf();
  return text.str();
}

/// A process whose output goes to `<stem>.out` and `<stem>.err`, and whose
/// waits are bounded by `test_timeout`.
class logged_process : public child_process {
public:
  /// `program` is relative to the directory of the project's programs.
  logged_process(std::string_view program, lines arguments, std::string stem)
    : child_process(std::format("{}/{}", SWACTOR_BIN_DIR, program),
                    std::move(arguments), stem + ".out", stem + ".err"),
      stem_(std::move(stem)) {}

  /// Returns the exit code as `join` does, or -1 on a timeout.
  int await_exit() {
    return wait_until([this] { return has_exited(); }) ? join() : -1;
  }

  int stop_with_signal(int signal_number) {
    send_signal(signal_number);
    return await_exit();
  }

  std::string get_stdout() const {
    return read_file(stem_ + ".out");
  }

  std::string get_stderr() const {
    return read_file(stem_ + ".err");
  }

  /// Waits until the standard error contains `text`.
  [[nodiscard]] bool await_log(std::string_view text) const {
    return wait_until([&] { return get_stderr().contains(text); });
  }

private:
  std::string stem_;
};

/// The exit code and the output of a process that has exited.
struct process_result {
  int exit_code = 0;
  std::string stdout_text;
  std::string stderr_text;
};

} // namespace swactor::test
