#pragma once

#include "swactor/event_stream.hpp"
#include "swactor/log.hpp"

#include <caf/actor_control_block.hpp>

#include <atomic>
#include <mutex>
#include <span>

namespace swactor::runtime {

class event_feed;

/// Distributes events to observers. Thread-safe; no call waits for an observer.
class event_hub {
public:
  /// Returns a stream of the events that are published after this call.
  event_stream open();

  /// Feeds a stream that was made before this hub, until its last copy is
  /// dropped.
  /// @throws error_exception if `stream` came from `open`.
  void add(const event_stream& stream);

  /// Adds an actor until it exits. It gets each event as a request, and the
  /// next one only when it has answered, which a handler does by returning.
  void add(const caf::strong_actor_ptr& actor);

  bool has_observers() const noexcept {
    return has_observers_.load(std::memory_order_relaxed);
  }

  void publish(std::span<const event> events);

  void close();

private:
  /// The caller holds the mutex.
  void add_feed(const std::shared_ptr<event_feed>& feed);

  /// Returns the feed that is shared by all observers without a stream of their
  /// own.
  std::shared_ptr<event_feed> get_shared_feed();

  std::mutex mutex_;
  std::vector<std::weak_ptr<event_feed>> feeds_;
  std::weak_ptr<event_feed> shared_feed_;
  std::atomic<bool> has_observers_ = false;
  bool is_closed_ = false;
};

/// Writes `logged` to `sink` as one line.
void log_event(const log_sink& sink, const event& logged);

} // namespace swactor::runtime
