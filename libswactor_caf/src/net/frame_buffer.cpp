#include "net/frame_buffer.hpp"

#include "util/error.hpp"

#include <utility>

namespace swactor::net {

namespace {

constexpr size_t frame_header_size = 5;

} // namespace

std::string encode_frame(frame_kind kind, std::string_view payload) {
  std::string bytes;
  bytes.reserve(frame_header_size + payload.size());
  for (int shift : {24, 16, 8, 0})
    bytes += static_cast<char>(payload.size() >> shift);
  bytes += static_cast<char>(kind);
  bytes += payload;
  return bytes;
}

void frame_buffer::append(std::string_view bytes) {
  // Copying the unread bytes frees the memory of a large frame.
  if (offset_ > 0)
    bytes_.substr(std::exchange(offset_, 0)).swap(bytes_);
  bytes_ += bytes;
}

std::optional<frame> frame_buffer::take_frame(size_t max_size) {
  auto unread = std::string_view{bytes_}.substr(offset_);
  if (unread.size() < frame_header_size)
    return std::nullopt;
  size_t size = 0;
  for (char byte : unread.substr(0, 4))
    size = size << 8 | static_cast<uint8_t>(byte);
  auto kind = static_cast<uint8_t>(unread[4]);
  if (kind >= enum_names(frame_kind{}).size() || size > max_size)
    throw util::error_exception{
      errc::bad_message,
      "invalid frame header: kind {}, size {} bytes, size limit {} bytes", kind,
      size, max_size};
  if (unread.size() - frame_header_size < size)
    return std::nullopt;
  offset_ += frame_header_size + size;
  return frame{frame_kind{kind},
               std::string{unread.substr(frame_header_size, size)}};
}

} // namespace swactor::net
