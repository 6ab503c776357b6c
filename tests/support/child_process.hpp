#pragma once

// Shared by the tests and the benchmarks, so it does not depend on Catch2.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

namespace swactor::test {

/// A process that is killed when this object is destroyed, or when the thread
/// that created it exits.
class child_process {
public:
  /// Truncates the output files, which may be the same file. With an empty
  /// path, the stream is inherited. Throws `std::system_error` if `program`
  /// cannot be started.
  child_process(std::string program, std::vector<std::string> arguments,
                const std::filesystem::path& stdout_path = {},
                const std::filesystem::path& stderr_path = {}) {
    std::vector<char*> argv{program.data()};
    argv.reserve(arguments.size() + 2);
    for (auto& argument : arguments)
      argv.push_back(argument.data());
    argv.push_back(nullptr);
    auto error = spawn(argv.data(), stdout_path.c_str(), stderr_path.c_str());
    if (error != 0) {
      reap(0);
      throw std::system_error{error, std::generic_category(),
                              "cannot start " + program};
    }
  }

  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;

  ~child_process() {
    send_signal(SIGKILL);
    reap(0);
  }

  pid_t get_pid() const noexcept {
    return pid_;
  }

  /// Does nothing once the process is reaped, because its PID may be reused.
  void send_signal(int signal_number) const {
    if (!exit_code_)
      kill(pid_, signal_number);
  }

  bool has_exited() {
    return reap(WNOHANG).has_value();
  }

  /// Blocks until the process exits. Returns its exit code, or 128 plus the
  /// number of the signal that killed it.
  int join() {
    return reap(0).value_or(-1);
  }

private:
  /// Returns 0 or an `errno` value. `fork` would copy the page tables of a
  /// large benchmark, and `posix_spawn` cannot set the parent-death signal.
  int spawn(char** argv, const char* stdout_path, const char* stderr_path) {
    auto parent_pid = getpid();
    volatile int error = 0;
    // The child shares this memory, so it only makes system calls.
    pid_ = vfork(); // NOLINT(bugprone-unsafe-functions)
    if (pid_ == 0) {
      if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent_pid
          && redirect_output(STDOUT_FILENO, stdout_path)
          && redirect_output(STDERR_FILENO, stderr_path))
        execv(argv[0], argv);
      error = errno;
      _exit(127);
    }
    return pid_ < 0 ? errno : +error;
  }

  static bool redirect_output(int descriptor, const char* path) {
    constexpr int flags = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC;
    return *path == '\0' || dup2(open(path, flags, 0600), descriptor) >= 0;
  }

  std::optional<int> reap(int options) {
    if (int status = 0;
        pid_ > 0 && !exit_code_
        && TEMP_FAILURE_RETRY(waitpid(pid_, &status, options)) == pid_)
      exit_code_ =
        WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return exit_code_;
  }

  pid_t pid_ = 0;
  std::optional<int> exit_code_;
};

} // namespace swactor::test
