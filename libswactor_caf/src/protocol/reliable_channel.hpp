#pragma once

#include "coordination/ids.hpp"
#include "protocol/chunk_writer.hpp"
#include "swactor/ids.hpp"
#include "swactor/time.hpp"
#include "util/codec.hpp"
#include "util/ids.hpp"

#include <deque>
#include <vector>

namespace swactor::protocol {

/// Identifies one session among all sessions of all leaders.
struct session_id {
  util::incarnation leader{};
  coordination::epoch epoch{};
  /// A host's lease, or for a registry a number that grows within the epoch.
  uint64_t serial = 0;

  bool operator==(const session_id&) const = default;

  SWACTOR_FIELDS(leader, epoch, serial)
};

struct frame {
  session_id session;
  /// The sequence number of the first chunk, counted from zero.
  uint64_t first_sequence = 0;
  /// The cumulative acknowledgement: how many chunks the sender has received.
  uint64_t received_count = 0;
  std::vector<std::string> chunks;
  /// The indexes of the `chunks` that continue in the next chunk.
  std::vector<uint64_t> continued_indexes{};

  /// Tells whether a session can begin with this frame.
  bool is_session_start() const noexcept {
    return first_sequence == 0 && received_count == 0 && !chunks.empty();
  }

  SWACTOR_FIELDS(session, first_sequence, received_count, chunks,
                 continued_indexes)
};

/// One end of a session. It delivers chunks once and in order, although frames
/// may be lost, duplicated or reordered. A chunk is an encoded vector of
/// messages.
///
/// A frame holds less than `window_bytes + max_fragment_bytes` of chunks.
/// Senders bound their own backlog by `get_backlog_bytes`.
class reliable_channel {
public:
  /// No further chunk is sent while this many bytes are unacknowledged.
  static constexpr size_t window_bytes = size_t{512} << 10;

  /// A larger chunk is sent in fragments of this size.
  static constexpr size_t max_fragment_bytes = size_t{128} << 10;

  /// A larger chunk is malformed.
  static constexpr size_t max_chunk_bytes = size_t{1} << 30;

  /// The `retransmit_timeout` doubles with each retransmission, at most twice.
  reliable_channel(session_id session, duration retransmit_timeout)
    : session_(session), retransmit_timeout_(retransmit_timeout) {}

  const session_id& get_session_id() const noexcept {
    return session_;
  }

  void push(std::string chunk);

  /// Counts a chunk in the backlog ahead of its `push_reserved`.
  void reserve_backlog(size_t byte_count) noexcept {
    backlog_bytes_ += byte_count;
  }

  void push_reserved(std::string chunk) {
    backlog_bytes_ -= chunk.size();
    push(std::move(chunk));
  }

  /// Moves `messages` into chunks.
  template <class Message>
  void push_all(std::vector<Message>& messages) {
    chunk_writer<Message> writer;
    for (const auto& message : messages)
      writer.append(message);
    for (auto& chunk : writer.take_chunks())
      push(std::move(chunk));
    messages.clear();
  }

  /// Returns how many chunks the other end has not acknowledged.
  size_t get_unacknowledged_count() const noexcept {
    return unacknowledged_.size();
  }

  /// Returns the size of the chunks that are reserved or unacknowledged.
  size_t get_backlog_bytes() const noexcept {
    return backlog_bytes_;
  }

  /// Tells whether the backlog is large enough to keep the window full.
  bool is_saturated() const noexcept {
    return backlog_bytes_ >= 2 * window_bytes;
  }

  /// Calls `handler` for each new message of this session.
  /// @throws error_exception if a chunk is malformed.
  template <class Message, class Handler>
  void receive(const frame& incoming, time_point now, Handler handler) {
    for (auto i = accept_frame(incoming, now); i < incoming.chunks.size();
         ++i) {
      if (std::ranges::contains(incoming.continued_indexes, i)) {
        buffer_fragment(incoming.chunks[i]);
        continue;
      }
      auto assembled = std::exchange(received_fragments_, {});
      const auto& chunk = assembled.empty() ? incoming.chunks[i]
                                            : assembled += incoming.chunks[i];
      for (auto& message : util::decode<std::vector<Message>>(chunk))
        handler(message);
    }
  }

  /// Returns the encoded frame that is due, if any.
  std::optional<std::string> flush(time_point now);

  /// Makes the next `flush` resend all unacknowledged chunks, as a new
  /// connection requires.
  void rewind() noexcept;

  time_point get_next_deadline() const noexcept {
    return retransmit_deadline_;
  }

private:
  struct fragment {
    std::string bytes;
    bool is_continued = false;
  };

  void buffer_fragment(const std::string& bytes);

  /// Returns the index of the first new chunk.
  size_t accept_frame(const frame& incoming, time_point now);

  session_id session_;
  duration retransmit_timeout_;
  std::deque<fragment> unacknowledged_;
  size_t backlog_bytes_ = 0;
  uint64_t acknowledged_count_ = 0;
  /// How many of `unacknowledged_` have been sent.
  size_t in_flight_count_ = 0;
  size_t in_flight_bytes_ = 0;
  std::string received_fragments_;
  uint64_t received_count_ = 0;
  bool needs_ack_ = false;
  unsigned backoff_exponent_ = 0;
  time_point retransmit_deadline_ = never;
};

} // namespace swactor::protocol
