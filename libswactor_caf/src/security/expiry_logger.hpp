#pragma once

#include "swactor/log.hpp"

#include <chrono>
#include <optional>

namespace swactor::security {

/// Logs the approaching expiry of one certificate: once a day from 30 days
/// ahead, when it expires, and when its expiry changes within that period.
class expiry_logger {
public:
  static constexpr std::chrono::days warning_period{30};

  /// @param subject Names the certificate at the start of a line.
  /// @param remedy Ends the line.
  expiry_logger(std::string subject, std::string remedy, log_sink log);

  void check_expiry(std::chrono::sys_seconds expiry,
                    std::chrono::sys_seconds now);

private:
  std::string subject_;
  std::string remedy_;
  log_sink log_;
  /// The expiry and the days remaining in the last line.
  std::optional<std::pair<std::chrono::sys_seconds, std::chrono::days>> logged_;
};

} // namespace swactor::security
