#include "protocol/reliable_channel.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"

#include <catch2/catch.hpp>

using namespace swactor;
using namespace std::literals;

namespace {

constexpr time_point initial_time{1h};
constexpr protocol::session_id channel_session{util::incarnation{1},
                                               coordination::epoch{2}, 3};

using message_list = std::vector<int>;

std::string send_messages(protocol::reliable_channel& sender,
                          message_list messages,
                          time_point now = initial_time) {
  sender.push_all(messages);
  return sender.flush(now).value();
}

message_list receive_frame(protocol::reliable_channel& receiver,
                           const std::string& bytes) {
  message_list result;
  receiver.receive<int>(util::decode<protocol::frame>(bytes), initial_time,
                        [&result](int message) { result.push_back(message); });
  return result;
}

} // namespace

TEST_CASE(
  "a channel delivers once and in order despite reordering and duplicates") {
  protocol::reliable_channel left{channel_session, 1s};
  protocol::reliable_channel right{channel_session, 1s};
  auto first = send_messages(left, {1, 2});
  auto second = send_messages(left, {3});
  CHECK(receive_frame(right, second).empty());
  CHECK(receive_frame(right, first) == message_list{1, 2});
  CHECK(receive_frame(right, first).empty());
  CHECK_FALSE(left.flush(initial_time + 999ms));
  CHECK(receive_frame(right, send_messages(left, {}, initial_time + 1s))
        == message_list{3});
  receive_frame(left, send_messages(right, {}));
  CHECK(left.get_unacknowledged_count() == 0);
  CHECK(left.get_next_deadline() == never);
  CHECK_FALSE(left.flush(initial_time + 1h));
}

TEST_CASE("a channel retransmits with bounded exponential backoff") {
  protocol::reliable_channel left{channel_session, 1s};
  auto now = initial_time;
  auto first = send_messages(left, {1});
  for (auto timeout : {1s, 2s, 4s, 4s}) {
    CHECK(left.get_next_deadline() == now + timeout);
    CHECK(left.flush(now += timeout) == first);
  }
  left.rewind();
  CHECK(left.flush(now) == first);
}

TEST_CASE("a channel extends the timeout for a large frame") {
  protocol::reliable_channel left{channel_session, 1s};
  left.push(std::string(size_t{500} * 1024, 'x'));
  REQUIRE(left.flush(initial_time));
  CHECK(left.get_next_deadline() == initial_time + 3s);
}

TEST_CASE("a channel ignores other sessions and invalid acknowledgements") {
  protocol::reliable_channel left{channel_session, 1s};
  protocol::reliable_channel other_session{
    {util::incarnation{1}, coordination::epoch{1}, 3}, 1s};
  CHECK(receive_frame(left, send_messages(other_session, {1})).empty());
  send_messages(left, {1});
  receive_frame(left, util::encode(protocol::frame{channel_session, 0, 2, {}}));
  CHECK(left.get_unacknowledged_count() == 1);
  CHECK_THROWS_AS(receive_frame(left, util::encode(protocol::frame{
                                        channel_session, 0, 0, {"\x7f"}})),
                  util::error_exception);
}
