#pragma once

#include "util/codec.hpp"

#include <vector>

namespace swactor::protocol {

/// Encodes messages incrementally into chunks for a `reliable_channel`. A chunk
/// ends with the message that brings it to `target_chunk_bytes`.
template <class Message>
class chunk_writer {
public:
  static constexpr size_t target_chunk_bytes = size_t{64} << 10;

  void append(const Message& message) {
    auto previous_size = open_chunk_.bytes.size();
    open_chunk_.put(message);
    byte_count_ += open_chunk_.bytes.size() - previous_size;
    ++open_message_count_;
    if (open_chunk_.bytes.size() >= target_chunk_bytes)
      close_chunk();
  }

  size_t get_byte_count() const noexcept {
    return byte_count_;
  }

  /// Returns all chunks, and leaves the writer empty.
  std::vector<std::string> take_chunks() {
    if (open_message_count_ > 0)
      close_chunk();
    byte_count_ = 0;
    return std::exchange(chunks_, {});
  }

private:
  void close_chunk() {
    chunks_.push_back(util::encode(std::exchange(open_message_count_, 0))
                      + std::exchange(open_chunk_.bytes, {}));
  }

  std::vector<std::string> chunks_;
  util::codec::writer open_chunk_;
  size_t open_message_count_ = 0;
  size_t byte_count_ = 0;
};

} // namespace swactor::protocol
