#include "util/log_queue.hpp"

#include "util/clock.hpp"
#include "util/strings.hpp"

#include <format>
#include <utility>

namespace swactor::util {

namespace {

/// The memory that a queued line takes beside its text.
constexpr size_t line_overhead = 160;

/// The least time between two warnings while lines still wait.
constexpr duration drop_report_interval = std::chrono::seconds{10};

thread_local uint64_t line_time_us = 0;

} // namespace

struct log_queue::output {
  explicit output(log_sink target) : sink(std::move(target)) {}

  void deliver(log_level level, std::string_view text, uint64_t time_us) {
    bool is_last = --pending_count == 0;
    line_time_us = time_us;
    sink(level, printable(text));
    if (dropped_count > reported_count
        && (is_last || boot_clock::now() >= next_report))
      report_drops();
  }

  void report_drops() {
    next_report = boot_clock::now() + drop_report_interval;
    uint64_t total = dropped_count;
    sink(log_level::warning,
         std::format("dropped {} log lines, since the log sink was too slow",
                     total - std::exchange(reported_count, total)));
  }

  log_sink sink;
  std::atomic<uint64_t> pending_count = 0;
  std::atomic<uint64_t> dropped_count = 0;
  /// The part of `dropped_count` that was reported to the sink.
  uint64_t reported_count = 0;
  time_point next_report{};
};

log_queue::log_queue(log_sink sink, size_t capacity)
  : output_(std::make_shared<output>(std::move(sink))), executor_(capacity) {}

void log_queue::write(log_level level, std::string_view text) {
  auto deliver = [out = output_, level, line = std::string{text},
                  time_us = get_wall_time_us()] {
    out->deliver(level, line, time_us);
  };
  ++output_->pending_count;
  if (!executor_.try_post(std::move(deliver), text.size() + line_overhead)) {
    ++output_->dropped_count;
    --output_->pending_count;
  }
}

void log_queue::close(duration timeout) {
  if (is_closed_.exchange(true))
    return;
  flush(timeout);
  executor_.close();
}

uint64_t log_queue::get_dropped_count() const {
  return output_->dropped_count;
}

uint64_t log_queue::get_line_time_us() {
  return line_time_us;
}

} // namespace swactor::util
