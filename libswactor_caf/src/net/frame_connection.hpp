#pragma once

#include "net/connection.hpp"
#include "net/frame_buffer.hpp"

#include <poll.h>

#include <deque>

namespace swactor::net {

/// Sends and receives frames on an open connection, and never blocks.
class frame_connection {
public:
  /// While more bytes than this wait to be sent, further frames are dropped.
  static constexpr size_t max_queued_bytes = size_t{8} << 20;

  explicit frame_connection(std::shared_ptr<connection> transport)
    : transport_(std::move(transport)) {}

  /// Queues `bytes` without a frame header.
  void send_bytes(std::string bytes);

  void send(frame_kind kind, std::string_view payload) {
    send_bytes(encode_frame(kind, payload));
  }

  /// Writes as much of the queue as the socket takes.
  void flush();

  /// Reads a bounded amount, and returns whether any bytes arrived. Remaining
  /// input keeps `has_buffered_input` true or the descriptor readable.
  bool receive();

  /// See `frame_buffer::take_frame`.
  std::optional<frame> take_frame(size_t max_size) {
    return input_.take_frame(max_size);
  }

  pollfd get_poll_entry() const;

  bool has_buffered_input() const {
    return transport_->has_buffered_input();
  }

  /// Returns whether a read has reached the end of the stream or an error.
  bool is_closed() const noexcept {
    return is_closed_;
  }

  const connection& get_transport() const noexcept {
    return *transport_;
  }

private:
  std::shared_ptr<connection> transport_;
  frame_buffer input_;
  std::deque<std::string> output_;
  /// The number of written bytes of `output_.front()`.
  size_t output_offset_ = 0;
  size_t queued_bytes_ = 0;
  bool is_closed_ = false;
};

} // namespace swactor::net
