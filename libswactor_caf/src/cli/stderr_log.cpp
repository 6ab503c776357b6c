#include "cli/stderr_log.hpp"

#include "util/log_queue.hpp"
#include "json/conversions.hpp"

#include <unistd.h>

#include <format>

namespace swactor::cli {

log_sink make_stderr_log(std::string node, log_format format) {
  return
    [node = std::move(node), format](log_level level, std::string_view text) {
      auto time = json::format_timestamp(util::log_queue::get_line_time_us());
      auto line = format == log_format::json
                    ? json::format_line({{"time", time},
                                         {"level", name_of(level)},
                                         {"node", node},
                                         {"message", text}})
                    : std::format("{} {} [{}] {}\n", time, name_of(level),
                                  printable(node), printable(text));
      // A blocked `fputs` would hold the lock of `stderr` and block other
      // threads.
      for (std::string_view unwritten = line; !unwritten.empty();) {
        auto size = write(STDERR_FILENO, unwritten.data(), unwritten.size());
        if (size < 0)
          break;
        unwritten.remove_prefix(static_cast<size_t>(size));
      }
    };
}

} // namespace swactor::cli
