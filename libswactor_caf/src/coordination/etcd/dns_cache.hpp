#pragma once

#include "swactor/time.hpp"

#include <expected>
#include <functional>
#include <map>
#include <memory>
#include <vector>

namespace swactor::coordination::etcd {

/// Resolves host names in the background, and keeps the last successful answer
/// for each, so that a slow or failing name server delays no reconnection. Each
/// host has at most one lookup in progress, on a thread of its own.
class dns_cache {
public:
  /// Numeric addresses in the order to try them, or the lookup's error.
  using result = std::expected<std::vector<std::string>, std::string>;
  using handler = std::function<void(const result&)>;
  /// Blocks. It may still be running after the cache is destroyed.
  using lookup_function = std::function<result(const std::string& host)>;
  /// Accepts a task on any thread, and runs it on the thread that uses the
  /// cache, unless the cache has been destroyed by then.
  using executor = std::function<void(std::function<void()>)>;

  dns_cache(lookup_function lookup, executor deliver);

  dns_cache(const dns_cache&) = delete;

  dns_cache& operator=(const dns_cache&) = delete;

  ~dns_cache();

  /// Starts a lookup, unless one is in progress or began within a second.
  void refresh(const std::string& host);

  /// Refreshes `host`, and calls `done`: at once, unless no lookup has
  /// succeeded yet and one is in progress.
  void resolve(const std::string& host, handler done);

  /// Moves `address` to the end of the addresses of `host`.
  void demote_address(const std::string& host, const std::string& address);

private:
  struct shared_state;

  struct host_entry {
    result addresses = std::unexpected{""};
    bool is_in_progress = false;
    time_point next_lookup = time_point::min();
    std::vector<handler> waiters;
  };

  void finish_lookup(const std::string& host, result addresses);

  std::shared_ptr<shared_state> shared_;
  std::map<std::string, host_entry> hosts_;
};

} // namespace swactor::coordination::etcd
