#pragma once

#include "swactor/enum_names.hpp"

#include <cstdint>
#include <optional>
#include <string>

namespace swactor::net {

/// The values are part of the wire format: append only.
enum class frame_kind : uint8_t { handshake, heartbeat, coordination };

constexpr auto enum_names(frame_kind) {
  return detail::make_enum_names("handshake", "heartbeat", "coordination");
}

/// On the wire: the payload's size in 4 big-endian bytes, the kind, the
/// payload.
struct frame {
  frame_kind kind = frame_kind::heartbeat;
  std::string payload;
};

std::string encode_frame(frame_kind kind, std::string_view payload);

/// Splits a byte stream into frames. It never allocates for an announced size.
class frame_buffer {
public:
  void append(std::string_view bytes);

  /// Removes and returns the next frame, if it is complete.
  /// @throws error_exception if the kind is unknown or the size exceeds
  ///   `max_size`.
  std::optional<frame> take_frame(size_t max_size);

private:
  std::string bytes_;
  /// The offset of the next frame in `bytes_`.
  size_t offset_ = 0;
};

} // namespace swactor::net
