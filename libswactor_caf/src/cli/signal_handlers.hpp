#pragma once

#include <array>
#include <csignal>

namespace swactor::cli {

/// Installs a node program's signal handlers for its lifetime. It neither
/// blocks nor ignores a signal, because subprocesses would inherit that,
/// whereas `exec` resets handlers. At most one instance exists at a time.
class signal_handlers {
public:
  /// SIGINT and SIGTERM request a stop. SIGHUP and SIGPIPE have no effect.
  signal_handlers();

  signal_handlers(const signal_handlers&) = delete;
  signal_handlers& operator=(const signal_handlers&) = delete;

  ~signal_handlers();

  /// Returns once a stop has been requested, before this call or during it.
  static void wait_for_stop_request();

  /// Has the same effect as SIGTERM.
  static void request_stop();

private:
  static constexpr std::array signals{SIGINT, SIGTERM, SIGHUP, SIGPIPE};

  std::array<struct sigaction, signals.size()> previous_actions_{};
};

/// Continues in a child process. The calling process stays behind as an init
/// process: it forwards signals, reaps orphans, and exits as that child does.
/// @pre The process has one thread.
/// @throws std::system_error if `fork` fails.
void fork_below_init_process();

} // namespace swactor::cli
