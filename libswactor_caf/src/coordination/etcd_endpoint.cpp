#include "coordination/etcd_endpoint.hpp"

#include "util/error.hpp"
#include "util/strings.hpp"

#include <format>

namespace swactor::coordination {

etcd_endpoint etcd_endpoint::parse(std::string_view url) {
  if (url.contains('@'))
    throw util::error_exception{
      errc::invalid_argument,
      "the URL must not contain credentials; set etcd.user, and "
      "etcd.password_file or etcd.password_env"};
  auto lowercase_url = util::to_lower(util::trim(url));
  std::string_view rest = lowercase_url;
  bool uses_tls = rest.starts_with("https://");
  if (!uses_tls && !rest.starts_with("http://"))
    throw util::error_exception{
      errc::invalid_argument,
      "the URL must be http://HOST:PORT or https://HOST:PORT"};
  rest.remove_prefix(rest.find("//") + 2);
  if (rest.ends_with('/'))
    rest.remove_suffix(1);
  if (rest.find_first_of("/?#") != std::string_view::npos)
    throw util::error_exception{errc::invalid_argument,
                                "the URL must not have a path, a query or a "
                                "fragment; to share one etcd, set etcd.prefix"};
  if (!util::parse_number<uint64_t>(rest.substr(rest.rfind(':') + 1)))
    throw util::error_exception{errc::invalid_argument,
                                "the URL must end with a port, usually :2379"};
  return {address::parse(rest), uses_tls};
}

std::string to_string(const etcd_endpoint& value) {
  return std::format("{}{}", value.uses_tls ? "https://" : "http://",
                     to_string(value.server));
}

} // namespace swactor::coordination
