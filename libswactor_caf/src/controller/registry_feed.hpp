#pragma once

#include "protocol/reliable_channel.hpp"

namespace swactor::controller {

/// Flow control for the names and events that a leader sends in one session
/// with a registry. Snapshots are produced only as fast as the channel drains.
/// A registry that falls `max_lag_bytes` behind gets no further changes, and
/// then a new snapshot once its backlog has drained.
class registry_feed {
public:
  static constexpr size_t max_lag_bytes = size_t{16} << 20;

  /// Returns the index of the next slot to send, unless the snapshot is
  /// complete.
  std::optional<uint64_t> get_snapshot_cursor() const noexcept {
    return snapshot_cursor_;
  }

  void set_snapshot_cursor(std::optional<uint64_t> cursor) noexcept {
    snapshot_cursor_ = cursor;
  }

  void restart_snapshot() noexcept {
    snapshot_cursor_ = 0;
  }

  /// Tells whether `byte_count` bytes of changes or events may be sent.
  bool try_send(const protocol::reliable_channel& channel,
                size_t byte_count) noexcept {
    lag_bytes_ = (channel.is_saturated() ? lag_bytes_ : 0) + byte_count;
    return lag_bytes_ <= max_lag_bytes;
  }

  void count_dropped_events(uint64_t event_count) noexcept {
    dropped_event_count_ += event_count;
  }

  uint64_t take_dropped_event_count() noexcept {
    return std::exchange(dropped_event_count_, 0);
  }

private:
  std::optional<uint64_t> snapshot_cursor_ = 0;
  /// The bytes of changes and events since the channel was last unsaturated.
  size_t lag_bytes_ = 0;
  uint64_t dropped_event_count_ = 0;
};

} // namespace swactor::controller
