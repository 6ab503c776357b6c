#pragma once

#include "swactor/enum_names.hpp"
#include "swactor/log.hpp"

#include <string>

namespace swactor::cli {

enum class log_format : uint8_t { text, json };

constexpr auto enum_names(log_format) {
  return detail::make_enum_names("text", "json");
}

/// Returns a sink that writes each entry as one line on standard error.
log_sink make_stderr_log(std::string node, log_format format);

} // namespace swactor::cli
