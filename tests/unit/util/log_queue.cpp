#include "util/log_queue.hpp"

#include <catch2/catch.hpp>

#include <atomic>
#include <format>
#include <latch>

using namespace swactor;
using namespace std::literals;

namespace {

/// Collects lines. It outlives a test whose sink is still blocked.
struct blocking_sink {
  std::latch entered{1};
  std::latch released{1};
  std::vector<std::string> lines;

  static log_sink wrap(std::shared_ptr<blocking_sink> self) {
    return [self](log_level, std::string_view text) {
      if (text == "block") {
        self->entered.count_down();
        self->released.wait();
      }
      if (text == "throw")
        throw std::runtime_error{"the sink has failed"};
      self->lines.emplace_back(text);
    };
  }
};

} // namespace

TEST_CASE("a blocked log sink costs counted lines and blocks no writer") {
  auto sink = std::make_shared<blocking_sink>();
  util::log_queue queue{blocking_sink::wrap(sink), 10'000};
  queue.write(log_level::info, "block");
  sink->entered.wait();
  for (int index = 0; index < 1000; ++index)
    queue.write(log_level::info, std::to_string(index));
  auto dropped_count = queue.get_dropped_count();
  CHECK(dropped_count > 900);
  CHECK_FALSE(queue.flush(1ms));
  sink->released.count_down();
  REQUIRE(queue.flush(1min));
  REQUIRE(sink->lines.size() == 1002 - dropped_count);
  CHECK(sink->lines[1].starts_with(std::format("dropped {} ", dropped_count)));
  CHECK(sink->lines.back() == std::to_string(999 - dropped_count));
}

TEST_CASE("a log sink that throws gets the later lines, escaped") {
  auto sink = std::make_shared<blocking_sink>();
  util::log_queue queue{blocking_sink::wrap(sink)};
  queue.write(log_level::info, "throw");
  queue.write(log_level::info, "two\nlines");
  REQUIRE(queue.flush(1min));
  REQUIRE(sink->lines.size() == 1);
  CHECK_FALSE(sink->lines[0].contains('\n'));
}

TEST_CASE("a log queue ends while its sink is blocked") {
  auto sink = std::make_shared<blocking_sink>();
  std::optional<util::log_queue> queue{blocking_sink::wrap(sink)};
  queue->write(log_level::info, "block");
  queue->write(log_level::info, "discarded");
  sink->entered.wait();
  queue->close(1ms);
  queue.reset();
  sink->released.count_down();
  while (sink.use_count() > 1)
    std::this_thread::yield();
  std::atomic_thread_fence(std::memory_order_acquire);
  CHECK(sink->lines == std::vector{"block"s});
}
