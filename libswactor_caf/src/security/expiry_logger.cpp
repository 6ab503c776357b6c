#include "security/expiry_logger.hpp"

#include <format>
#include <utility>

namespace swactor::security {

expiry_logger::expiry_logger(std::string subject, std::string remedy,
                             log_sink log)
  : subject_(std::move(subject)),
    remedy_(std::move(remedy)),
    log_(std::move(log)) {}

void expiry_logger::check_expiry(std::chrono::sys_seconds expiry,
                                 std::chrono::sys_seconds now) {
  auto remaining = std::chrono::ceil<std::chrono::days>(expiry - now);
  std::pair current{expiry, remaining};
  if (remaining > warning_period || std::exchange(logged_, current) == current)
    return;
  if (remaining.count() > 0)
    log_(log_level::warning,
         std::format("{} expires at {:%F %T}Z, within {}d; {}", subject_,
                     expiry, remaining.count(), remedy_));
  else
    log_(log_level::error,
         std::format("{} expired at {:%F %T}Z, so new connections fail and the "
                     "node cannot restart; {}",
                     subject_, expiry, remedy_));
}

} // namespace swactor::security
