#pragma once

#include "swactor/cluster_status.hpp"
#include "util/task_thread.hpp"

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

namespace swactor::http {

/// Shares one cluster status between requests, because each status costs the
/// leader work. It fetches only on demand, and on its own thread.
class status_cache {
public:
  struct snapshot {
    std::shared_ptr<const cluster_status> status;
    time_point fetch_time{};
  };

  /// An older status triggers a fetch.
  static constexpr duration max_age = std::chrono::seconds{1};

  /// This long after a fetch has started, callers get the previous status.
  static constexpr duration fetch_timeout = std::chrono::seconds{2};

  explicit status_cache(std::function<cluster_status()> fetch_status);

  /// Until the first fetch completes, the status has only a `problem`.
  snapshot get_snapshot();

private:
  void refresh_snapshot();

  std::function<cluster_status()> fetch_status_;
  std::mutex mutex_;
  std::condition_variable fetch_completed_;
  snapshot latest_;
  time_point expiry_time_{};
  /// Set while a fetch is in progress.
  std::optional<time_point> fetch_start_time_;
  /// Declared last, so that it is joined first.
  util::task_thread thread_;
};

} // namespace swactor::http
