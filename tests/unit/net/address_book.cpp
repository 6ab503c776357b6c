#include "net/address_book.hpp"

#include <catch2/catch.hpp>

using namespace swactor;
using namespace std::literals;

namespace {

struct address_book_fixture {
  static address make_address(int port) {
    return {"127.0.0.1", static_cast<uint16_t>(port)};
  }

  std::vector<address> start_attempts_after(duration delay) {
    now += delay;
    auto started = book.start_attempts(
      [this](const std::string& name) { return name == connected_name; }, now);
    std::ranges::sort(started);
    return started;
  }

  time_point now{1h};
  std::string connected_name = "none";
  std::vector<address> seeds{make_address(2), make_address(3)};
  net::address_book book{make_address(1), seeds, {}, 1, now};
};

} // namespace

TEST_CASE_METHOD(address_book_fixture,
                 "an address is dialled until its node is connected") {
  CHECK(start_attempts_after(0s) == seeds);
  CHECK(start_attempts_after(1s).empty());
  CHECK(book.fail_attempt(seeds[0], "refused", false, now));
  book.set_name(seeds[1], connected_name = "c");
  book.finish_attempt(seeds[1]);
  CHECK(start_attempts_after(1s) == std::vector{seeds[0]});
  CHECK_FALSE(book.fail_attempt(seeds[0], "refused", false, now));
  book.on_disconnected(std::exchange(connected_name, "none"), now);
  CHECK(start_attempts_after(1s) == seeds);
}

TEST_CASE_METHOD(address_book_fixture,
                 "learned addresses are dialled a few at a time and expire") {
  for (int port = 10; port < 20; ++port)
    book.add(make_address(port), now);
  auto started = start_attempts_after(1s);
  CHECK(started.size() == seeds.size() + net::address_book::max_attempts);
  for (const auto& endpoint : started)
    book.fail_attempt(endpoint, "refused", false, now);
  CHECK(start_attempts_after(61s) == seeds);
}

TEST_CASE_METHOD(address_book_fixture,
                 "only final rejections by all seeds exclude a node") {
  start_attempts_after(0s);
  book.fail_attempt(seeds[0], "another cluster", true, now);
  book.fail_attempt(seeds[1], "timeout", false, now);
  CHECK_FALSE(book.is_rejected_by_all_seeds());
  book.fail_attempt(seeds[1], "another cluster", true, now);
  CHECK(book.is_rejected_by_all_seeds());
}
