#pragma once

#include "swactor/enum_names.hpp"
#include "swactor/log.hpp"
#include "swactor/name_info.hpp"

#include <caf/fwd.hpp>

#include <array>
#include <memory>
#include <mutex>

namespace swactor::runtime {

/// See the fields of `ref_drop_counts`.
enum class drop_cause : uint8_t { timeout, queue_full, unavailable };

constexpr auto enum_names(drop_cause) {
  return detail::make_enum_names("timeout", "queue_full", "unavailable");
}

/// Counts and logs the messages that refs drop. For each cause it logs the
/// first drop at once, and then one summary per `log_interval`. Thread-safe.
class drop_reporter : public std::enable_shared_from_this<drop_reporter> {
public:
  static constexpr duration log_interval = std::chrono::seconds{10};

  /// @param log Must not block. May be empty.
  drop_reporter(caf::actor_system& system, log_sink log)
    : system_(system), log_(std::move(log)) {}

  /// @param reason Names the receiver, and says why it got no message.
  void record_drop(drop_cause cause, std::string_view reason);

  ref_drop_counts get_counts() const;

  /// Logs the pending summaries. Later drops are only counted.
  void close();

private:
  struct cause_state {
    uint64_t total_count = 0;
    /// The drops that no log line has reported yet.
    uint64_t unlogged_count = 0;
    std::string last_reason;
    /// Whether an interval is running, at whose end a summary is logged.
    bool is_throttled = false;
  };

  void start_interval(drop_cause cause);
  void end_interval(drop_cause cause);
  void log_summary(drop_cause cause);

  caf::actor_system& system_;
  mutable std::mutex mutex_;
  /// Empty once closed.
  log_sink log_;
  std::array<cause_state, 3> states_;
};

} // namespace swactor::runtime
