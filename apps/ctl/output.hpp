#pragma once

#include "ctl/request.hpp"

namespace swactor::cli {

/// Formats a successful result as human-readable text.
std::string format_text(const request& sent_request,
                        const supported_requests::any_completed& outcome);

/// Formats a successful result as one line of JSON.
std::string format_json(const request& sent_request,
                        const supported_requests::any_completed& outcome);

std::string format_json(const util::error& error);

/// Formats one line per event.
std::string format_text(const std::vector<recorded_event>& events);
std::string format_json(const std::vector<recorded_event>& events);

} // namespace swactor::cli
