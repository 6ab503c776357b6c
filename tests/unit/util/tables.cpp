#include "util/event_ring.hpp"
#include "util/qualified_name.hpp"
#include "util/request_table.hpp"
#include "util/slot_allocator.hpp"

#include <catch2/catch.hpp>

using namespace swactor;
using namespace std::literals;

TEST_CASE("an event ring drops its oldest events and counts them") {
  util::event_ring<int> ring{3};
  auto read_from = [&ring](uint64_t serial) {
    return std::vector<int>{std::from_range, ring.get_events(serial)};
  };
  for (int value = 0; value < 5; ++value)
    ring.push(value);
  CHECK(read_from(0) == std::vector{2, 3, 4});
  CHECK(read_from(4) == std::vector{4});
  CHECK(read_from(9).empty());
  CHECK(ring.get_dropped_count(1) == 1);
  CHECK(ring.get_dropped_count(2) == 0);
  ring.clear();
  CHECK(ring.get_end_serial() == 5);
  CHECK(read_from(0).empty());
}

TEST_CASE("each request leaves a request table exactly once") {
  util::request_table<std::string> requests;
  auto answered_id = requests.insert("answered", time_point{1s});
  requests.insert("late", time_point{3s});
  requests.insert("early", time_point{2s});
  requests.insert("unlimited");
  CHECK(requests.take(answered_id) == "answered");
  CHECK_FALSE(requests.take(answered_id));
  CHECK(requests.get_next_deadline() == time_point{2s});
  CHECK(requests.take_expired(time_point{2s}) == "early");
  CHECK_FALSE(requests.take_expired(time_point{2s}));
  CHECK(requests.take_all() == std::vector{"late"s, "unlimited"s});
  CHECK(requests.get_next_deadline() == never);
  CHECK(requests.insert("next") != answered_id);
}

TEST_CASE("a slot allocator reuses the last released slot first") {
  util::slot_allocator slots;
  for (uint32_t expected = 0; expected < 3; ++expected)
    CHECK(slots.allocate() == expected);
  slots.release(0);
  slots.release(1);
  for (uint32_t expected : {1, 0, 3})
    CHECK(slots.allocate() == expected);
}

TEST_CASE("a qualified name splits into its name and its node") {
  util::qualified_name qualified{"db@b"};
  CHECK(qualified.name == "db");
  CHECK(qualified.suffix == "@b");
  CHECK(qualified.get_node() == "b");
  CHECK_FALSE(util::qualified_name{"db"}.has_node());
  CHECK(util::qualified_name{"db"}.get_node().empty());
}
