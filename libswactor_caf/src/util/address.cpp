#include "swactor/address.hpp"

#include "util/error.hpp"
#include "util/strings.hpp"

#include <arpa/inet.h>

#include <format>

namespace swactor {

address address::parse(std::string_view text) {
  auto make_exception = [text](std::string_view reason) {
    return util::error_exception{
      errc::invalid_argument, "{} is not an address: {}", quote(text), reason};
  };
  auto trimmed = util::trim(text);
  auto colon = trimmed.rfind(':');
  if (colon == std::string_view::npos || colon == 0 || trimmed.ends_with(']'))
    throw make_exception("write HOST:PORT, such as 127.0.0.1:4201");
  auto port = util::parse_number<uint16_t>(trimmed.substr(colon + 1));
  if (!port || *port == 0)
    throw make_exception("the port must be a number from 1 to 65535");
  auto host = util::to_lower(trimmed.substr(0, colon));
  if (host.starts_with('[') && host.ends_with(']')) {
    in6_addr binary{};
    std::array<char, INET6_ADDRSTRLEN> canonical{};
    if (host.contains('\0')
        || inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &binary)
             != 1)
      throw make_exception("the part in brackets is not an IPv6 address");
    return {inet_ntop(AF_INET6, &binary, canonical.data(), canonical.size()),
            *port};
  }
  if (host.contains("://"))
    throw make_exception("write HOST:PORT, with no scheme");
  if (host.contains(':'))
    throw make_exception("an IPv6 address needs brackets, such as [::1]:4201");
  if (host.size() > 253
      || host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_")
           != std::string::npos)
    throw make_exception(
      "a host name has up to 253 letters, digits, dots and dashes");
  // A resolver would parse 0 as 0.0.0.0, and 010.0.0.1 as 8.0.0.1.
  if (in_addr binary{};
      host.find_first_not_of("0123456789.") == std::string::npos
      && inet_pton(AF_INET, host.c_str(), &binary) != 1)
    throw make_exception(
      "an IPv4 address is four numbers from 0 to 255, with no leading zeros");
  return {std::move(host), *port};
}

bool address::is_loopback() const {
  in_addr binary{};
  return host == "localhost" || host == "::1"
         || (inet_pton(AF_INET, host.c_str(), &binary) == 1
             && ntohl(binary.s_addr) >> 24 == 127);
}

bool address::is_wildcard() const {
  return host == "0.0.0.0" || host == "::";
}

std::string to_string(const address& value) {
  if (value.host.contains(':'))
    return std::format("[{}]:{}", value.host, value.port);
  return std::format("{}:{}", value.host, value.port);
}

} // namespace swactor
