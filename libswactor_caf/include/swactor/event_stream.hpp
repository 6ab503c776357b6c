#pragma once

#include "swactor/status.hpp"

#include <caf/expected.hpp>

#include <memory>

namespace swactor {

namespace runtime {
class event_reader;
class event_hub;
} // namespace runtime

/// One observer's queue of events, on which a thread can wait. Copies share the
/// queue. When it is full the oldest event is dropped, and a `lagged` event
/// gives the count, so a slow observer never delays a child.
class event_stream {
public:
  static constexpr size_t capacity = 256;

  event_stream();

  /// Returns the next event, or fails with `errc::timeout` if none comes in
  /// time, `errc::invalid_argument` for a negative timeout, and `errc::closed`
  /// once the source has ended and all its events have been taken.
  caf::expected<event> next(duration timeout);

private:
  friend class runtime::event_hub;

  explicit event_stream(std::shared_ptr<runtime::event_reader> reader)
    : reader_(std::move(reader)) {}

  std::shared_ptr<runtime::event_reader> reader_;
};

} // namespace swactor
