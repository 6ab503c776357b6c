#pragma once

#include "ctl/request.hpp"
#include "node/client.hpp"

namespace swactor::cli {

/// Sends commands to a node, and prints the results. Each member function
/// throws `util::error_exception` if the command fails or the output cannot be
/// written.
struct session {
  node_impl::client node;
  duration timeout;
  bool use_json;

  void run_command(const request& sent_request) const;

  /// Prints a status each second.
  [[noreturn]] void watch_status(const request& sent_request) const;

  /// Prints the recent events, and then each new one.
  [[noreturn]] void follow_events() const;
};

} // namespace swactor::cli
