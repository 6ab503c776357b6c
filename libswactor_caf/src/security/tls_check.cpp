#include "security/tls_check.hpp"

#include "security/credentials.hpp"
#include "util/error.hpp"

namespace swactor::security {

std::expected<void, util::error> check_tls(const tls_config& files,
                                           tls_role role) try {
  load_credentials(files, role);
  return {};
} catch (const util::error_exception& cause) {
  return std::unexpected{cause.get_error()};
}

} // namespace swactor::security
