#include "net/frame_buffer.hpp"

#include "util/error.hpp"

#include <catch2/catch.hpp>

using namespace swactor;
using namespace swactor::net;

TEST_CASE("frames arrive whole however the byte stream is split") {
  std::vector<std::string> payloads{"", "a", std::string(300, '\0'), "last"};
  std::string stream;
  for (const auto& payload : payloads)
    stream += encode_frame(frame_kind::coordination, payload);
  size_t chunk_size = GENERATE(1, 4, 7, 1000);
  frame_buffer buffer;
  std::vector<std::string> received;
  for (size_t offset = 0; offset < stream.size(); offset += chunk_size) {
    buffer.append(std::string_view{stream}.substr(offset, chunk_size));
    while (auto next = buffer.take_frame(300)) {
      CHECK(next->kind == frame_kind::coordination);
      received.push_back(next->payload);
    }
  }
  CHECK(received == payloads);
}

TEST_CASE(
  "a frame of unknown kind or excessive size is rejected by its header") {
  frame_buffer buffer;
  buffer.append(GENERATE(std::string_view{"\0\0\0\0\3", 5},
                         std::string_view{"\0\0\1\1\2", 5}));
  CHECK_THROWS_AS(buffer.take_frame(256), util::error_exception);
}
