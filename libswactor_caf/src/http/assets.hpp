#pragma once

#include <span>
#include <string_view>

namespace swactor::http {

struct asset {
  std::string_view path;
  std::string_view content_type;
  std::string_view content;
};

/// Returns the files of `dashboard/`, which the build embeds.
std::span<const asset> get_assets();

} // namespace swactor::http
