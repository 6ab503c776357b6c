#pragma once

#include "swactor/log.hpp"
#include "util/background_executor.hpp"

#include <atomic>

namespace swactor::util {

/// Passes log lines to a sink on a thread of its own, so that a sink that
/// blocks or throws stalls nothing else. Any thread may use it.
class log_queue {
public:
  /// The bytes of lines that may wait. Further lines are dropped and counted.
  static constexpr size_t default_capacity = size_t{16} << 20;

  /// How long a program that is ending waits for its last lines.
  static constexpr duration flush_timeout = std::chrono::seconds{2};

  /// A `log_sink` that writes to a queue.
  struct writer {
    std::shared_ptr<log_queue> queue;

    void operator()(log_level level, std::string_view text) const {
      queue->write(level, text);
    }
  };

  /// @param sink Gets each line with its control characters escaped, and after
  ///             a loss one warning with the number of dropped lines.
  explicit log_queue(log_sink sink, size_t capacity = default_capacity);

  ~log_queue() {
    close();
  }

  /// Never blocks on the sink.
  void write(log_level level, std::string_view text);

  /// Returns whether the sink has taken all lines within `timeout`.
  bool flush(duration timeout = flush_timeout) const {
    return executor_.wait_until_idle(timeout);
  }

  /// Waits up to `timeout` for the waiting lines, discards the rest, and starts
  /// no further call of the sink. Later calls do nothing.
  void close(duration timeout = flush_timeout);

  uint64_t get_dropped_count() const;

  /// Within a sink, returns when its current line was written, in microseconds
  /// since 1970.
  static uint64_t get_line_time_us();

private:
  struct output;

  std::shared_ptr<output> output_;
  background_executor executor_;
  std::atomic<bool> is_closed_ = false;
};

} // namespace swactor::util
