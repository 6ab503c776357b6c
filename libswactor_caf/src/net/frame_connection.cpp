#include "net/frame_connection.hpp"

namespace swactor::net {

namespace {

/// One TLS record.
constexpr size_t io_chunk_size = 16384;

/// One busy connection must not delay the heartbeats of the others.
constexpr int max_chunks_per_call = 64;

} // namespace

void frame_connection::send_bytes(std::string bytes) {
  if (queued_bytes_ > max_queued_bytes)
    return;
  queued_bytes_ += bytes.size();
  output_.push_back(std::move(bytes));
  if (output_.size() == 1)
    flush();
}

void frame_connection::flush() {
  for (int chunk_count = 0;
       chunk_count < max_chunks_per_call && !output_.empty(); ++chunk_count) {
    auto chunk =
      std::string_view{output_.front()}.substr(output_offset_, io_chunk_size);
    auto written = transport_->write(chunk);
    if (!written) {
      // The next read reports the error, after what the peer sent before it.
      output_.clear();
      output_offset_ = queued_bytes_ = 0;
    }
    if (written.value_or(0) == 0)
      return;
    queued_bytes_ -= *written;
    output_offset_ += *written;
    if (output_offset_ == output_.front().size()) {
      output_.pop_front();
      output_offset_ = 0;
    }
  }
}

bool frame_connection::receive() {
  std::array<char, io_chunk_size> chunk;
  int chunk_count = 0;
  for (; chunk_count < max_chunks_per_call; ++chunk_count) {
    auto size = transport_->read(chunk);
    is_closed_ = !size;
    if (size.value_or(0) == 0)
      break;
    input_.append({chunk.data(), *size});
  }
  return chunk_count > 0;
}

pollfd frame_connection::get_poll_entry() const {
  auto events = output_.empty() ? POLLIN : POLLIN | POLLOUT;
  return {transport_->get_descriptor(), static_cast<short>(events), 0};
}

} // namespace swactor::net
