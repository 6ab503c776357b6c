#pragma once

#include "swactor/enum_names.hpp"

#include <cstdint>
#include <functional>

namespace swactor {

enum class log_level : uint8_t { info, warning, error };

constexpr auto enum_names(log_level) {
  return detail::make_enum_names("info", "warning", "error");
}

/// Receives log lines, on a thread that the library reserves for it.
using log_sink = std::function<void(log_level, std::string_view text)>;

} // namespace swactor
