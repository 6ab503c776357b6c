// The conversion of a peer's result to the response type of a request.

#include "protocol/command.hpp"
#include "util/codec.hpp"

#include <catch2/catch.hpp>

namespace swactor::test {

namespace {

template <class Request>
errc get_received_code(const protocol::command_result& sent) {
  auto received = util::decode<protocol::command_result>(util::encode(sent));
  return protocol::to_typed_result<Request>(std::move(received))
    .error_or({})
    .code;
}

} // namespace

TEST_CASE("a response of the expected type or an error is passed on") {
  CHECK(get_received_code<protocol::sync_request>({}) == errc::none);
  CHECK(get_received_code<protocol::add_request>(child_status{}) == errc::none);
  const util::error error{errc::refused};
  CHECK(get_received_code<protocol::sync_request>(error) == errc::refused);
  CHECK(get_received_code<protocol::add_request>(error) == errc::refused);
}

TEST_CASE("a response of another type is an error") {
  CHECK(get_received_code<protocol::sync_request>(child_status{})
        == errc::bad_message);
  CHECK(get_received_code<protocol::status_request>(child_status{})
        == errc::bad_message);
  CHECK(get_received_code<protocol::status_request>({}) == errc::bad_message);
}

} // namespace swactor::test
