#pragma once

#include "caf_compat/core.hpp"
#include "runtime/scoped_monitor.hpp"
#include "swactor/event_stream.hpp"
#include "util/event_ring.hpp"

#include <condition_variable>
#include <map>
#include <span>

namespace swactor::runtime {

/// The latest events, with serial numbers. Each reader keeps only its position,
/// so a reader that is not waiting adds no cost to `push`.
class event_feed {
public:
  /// Whether all observers of one hub share this feed.
  bool is_shared = false;

  void push(std::span<const event> events);

  void close();

private:
  friend class event_reader;

  void wake_readers(std::unique_lock<std::mutex>& guard);

  uint64_t get_end_serial() const noexcept {
    return skipped_count_ + events_.get_end_serial();
  }

  /// Also guards the state of the readers.
  std::mutex mutex_;
  std::condition_variable changed_;
  util::event_ring<event> events_{event_stream::capacity};
  /// The events that were lost before they reached the feed. A serial number of
  /// the feed is that of `events_` plus this count.
  uint64_t skipped_count_ = 0;
  /// The forwarding readers that have no unread event, by reader id.
  std::map<uint64_t, std::weak_ptr<event_reader>> idle_readers_;
  uint64_t last_reader_id_ = 0;
  bool is_closed_ = false;
};

/// One observer of a feed, which reads the events pushed after its
/// construction.
class event_reader : public std::enable_shared_from_this<event_reader> {
public:
  explicit event_reader(std::shared_ptr<event_feed> source);

  /// See `event_stream::next`.
  caf::expected<event> wait(duration timeout);

  /// Sends the events to `actor`, and keeps this reader alive until `actor`
  /// exits or the feed closes.
  void forward_to(const caf_compat::handle& actor);

  const std::shared_ptr<event_feed> feed;

private:
  friend class event_feed;

  bool has_unread_events() const noexcept {
    return next_serial_ < feed->get_end_serial();
  }

  event pop_event();

  /// Sends the next event, if there is one, and else waits for the feed.
  void send_next(bool is_response);

  /// Releases the actor and `requester_`, which keeps this reader alive.
  void detach();

  uint64_t id_ = 0;
  uint64_t next_serial_ = 0;
  caf_compat::handle actor_;
  scoped_monitor actor_monitor_;
  caf_compat::handle requester_;
  bool is_idle_ = false;
};

} // namespace swactor::runtime
