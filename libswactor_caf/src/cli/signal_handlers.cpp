#include "cli/signal_handlers.hpp"

#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace swactor::cli {

namespace {

/// `sem_post` is async-signal-safe, unlike `std::binary_semaphore::release`.
sem_t stop_requests;

void handle_signal(int signal_number) {
  int saved_errno = errno;
  if (signal_number == SIGINT || signal_number == SIGTERM)
    sem_post(&stop_requests);
  errno = saved_errno;
}

[[noreturn]] void run_init_process(pid_t child,
                                   const sigset_t& blocked_signals) {
  while (true) {
    if (int signal_number = sigwaitinfo(&blocked_signals, nullptr);
        signal_number > 0 && signal_number != SIGCHLD)
      kill(child, signal_number);
    int status = 0;
    for (pid_t exited_pid = 0;
         (exited_pid = waitpid(-1, &status, WNOHANG)) > 0;)
      if (exited_pid == child)
        std::_Exit(WIFEXITED(status) ? WEXITSTATUS(status)
                                     : 128 + WTERMSIG(status));
  }
}

} // namespace

signal_handlers::signal_handlers() {
  sem_init(&stop_requests, 0, 0);
  struct sigaction action{};
  action.sa_handler = handle_signal;
  action.sa_flags = SA_RESTART;
  for (size_t index = 0; index < signals.size(); ++index) {
    sigaction(signals[index], &action, &previous_actions_[index]);
    // Keep the program's own SIGHUP handler, which may trigger a reload.
    if (auto handler = previous_actions_[index].sa_handler;
        signals[index] == SIGHUP && handler != SIG_DFL && handler != SIG_IGN)
      sigaction(SIGHUP, &previous_actions_[index], nullptr);
  }
}

signal_handlers::~signal_handlers() {
  for (size_t index = 0; index < signals.size(); ++index)
    sigaction(signals[index], &previous_actions_[index], nullptr);
}

void signal_handlers::wait_for_stop_request() {
  while (sem_wait(&stop_requests) != 0) {
    // Another signal has interrupted the wait.
  }
}

void signal_handlers::request_stop() {
  sem_post(&stop_requests);
}

void fork_below_init_process() {
  sigset_t all_signals;
  sigset_t previous_mask;
  sigfillset(&all_signals);
  sigprocmask(SIG_SETMASK, &all_signals, &previous_mask);
  std::fflush(nullptr);
  auto child = fork();
  if (child > 0)
    run_init_process(child, all_signals);
  int error = errno;
  sigprocmask(SIG_SETMASK, &previous_mask, nullptr);
  if (child < 0)
    throw std::system_error{error, std::generic_category(), "cannot fork"};
}

} // namespace swactor::cli
