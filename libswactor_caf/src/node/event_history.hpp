#pragma once

#include "protocol/messages.hpp"

#include "util/event_ring.hpp"

#include <functional>

namespace swactor::node_impl {

/// The latest events that a node has received, and the readers that wait for
/// more.
class event_history {
public:
  using callback = std::function<void(protocol::command_result&&)>;

  static constexpr size_t capacity = 4096;
  static constexpr size_t max_reader_count = 1024;
  static constexpr duration max_timeout = std::chrono::minutes{1};

  void add_event(const event& new_event, uint64_t wall_time_us);

  /// Responds with the events after `last_serial` as soon as one exists, or
  /// with none after `timeout`. A `last_serial` beyond the latest event is from
  /// an earlier incarnation of the node, and counts as zero.
  void read_events(uint64_t last_serial, duration timeout, callback on_result,
                   time_point now);

  /// Responds to the readers that have new events or have timed out. Returns
  /// the next deadline.
  time_point advance(time_point now);

private:
  struct reader {
    uint64_t last_serial;
    time_point deadline;
    callback on_result;
  };

  /// `recorded_event::serial` counts from 1, and the ring from 0.
  util::event_ring<recorded_event> events_{capacity};
  std::vector<reader> readers_;
};

} // namespace swactor::node_impl
