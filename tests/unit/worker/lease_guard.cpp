#include "worker/lease_guard.hpp"
#include "coordination/ids.hpp"

#include <catch2/catch.hpp>

using namespace swactor;
using namespace std::literals;

namespace {

/// A guard with a margin of 800 ms, whose lease ends at `origin + 6s`.
struct granted_lease {
  using action = worker::lease_guard::lease_action::kind;

  static constexpr time_point origin{1h};
  static constexpr coordination::lease_id id{3};

  granted_lease() {
    guard.grant(id, origin + 6s, origin);
  }

  action take_action_at(duration time) {
    return guard.take_action(origin + time).type;
  }

  time_point kill_deadline = never;
  worker::lease_guard guard{
    800ms, [this](time_point deadline) { kill_deadline = deadline; }};
};

} // namespace

TEST_CASE_METHOD(
  granted_lease,
  "a lease expires one margin early and is released once unused") {
  CHECK_FALSE(guard.try_add_child(coordination::lease_id{4}, origin));
  REQUIRE(guard.try_add_child(id, origin + 5199ms));
  CHECK(guard.get_next_deadline() == origin + 5200ms);
  guard.grant(id, origin + 1h, origin + 5200ms);
  CHECK_FALSE(guard.try_add_child(id, origin + 5200ms));
  CHECK(take_action_at(5200ms) == action::fence);
  CHECK(take_action_at(5200ms) == action::none);
  guard.remove_child();
  CHECK(take_action_at(5200ms) == action::release);
  CHECK_FALSE(guard.try_add_child(id, origin + 5200ms));
  guard.grant(coordination::lease_id{4}, origin + 12s, origin + 6s);
  CHECK(guard.is_valid(coordination::lease_id{4}, origin + 6s));
}

TEST_CASE_METHOD(granted_lease,
                 "a grant does not revive a lease that the host saw expire") {
  CHECK_FALSE(guard.try_add_child(id, origin + 5200ms));
  guard.grant(id, origin + 9s, origin + 5199ms);
  CHECK(take_action_at(5199ms) == action::fence);
}

TEST_CASE_METHOD(granted_lease,
                 "only a granted renewal moves the kill deadline of children") {
  CHECK(kill_deadline == never);
  REQUIRE((guard.try_add_child(id, origin) && guard.try_add_child(id, origin)));
  CHECK(kill_deadline == origin + 6s);
  guard.grant(id, origin + 7s, origin + 1s);
  CHECK(kill_deadline == origin + 7s);
  guard.expire(id);
  CHECK(take_action_at(6900ms) == action::fence);
  guard.grant(id, origin + 12s, origin + 6900ms);
  guard.remove_child();
  CHECK(kill_deadline == origin + 7s);
  guard.remove_child();
  CHECK(kill_deadline == never);
}

TEST_CASE_METHOD(granted_lease,
                 "a late fence does not move the exit past the lease's end") {
  duration detection_time = GENERATE(5200ms, 5700ms, 5899ms);
  REQUIRE(guard.try_add_child(id, origin));
  CHECK(take_action_at(detection_time) == action::fence);
  CHECK(guard.get_next_deadline() == origin + 5900ms);
  CHECK(take_action_at(5899ms) == action::none);
  CHECK(take_action_at(5900ms) == action::abort);
  CHECK(take_action_at(5900ms) == action::none);
}

TEST_CASE_METHOD(granted_lease,
                 "children get one margin after a pause beyond the lease") {
  REQUIRE(guard.try_add_child(id, origin));
  CHECK(take_action_at(60s) == action::fence);
  CHECK(take_action_at(60799ms) == action::none);
  CHECK(take_action_at(60800ms) == action::abort);
}

TEST_CASE_METHOD(granted_lease,
                 "a lease without end never arms the kill timer") {
  guard.grant(id, never, origin);
  REQUIRE(guard.try_add_child(id, origin));
  guard.expire(coordination::lease_id{4});
  CHECK(take_action_at(1000h) == action::none);
  guard.expire(id);
  CHECK(take_action_at(1000h) == action::fence);
  CHECK(take_action_at(2000h) == action::none);
  CHECK(kill_deadline == never);
  guard.remove_child();
  CHECK(take_action_at(2000h) == action::release);
}
