#pragma once

#include "swactor/node_config.hpp"

namespace swactor::cli {

/// The node to connect to, and the client's TLS files.
struct connection_settings {
  address node;
  std::optional<tls_config> tls;
};

/// The unparsed values of the connection options.
struct connection_flags {
  std::string connect{};
  std::string ca{};
  std::string certificate{};
  std::string key{};
  std::string config{};
};

/// Fills unset flags from the `--config` file if there is one, and otherwise
/// from the environment, so that the settings of two clusters never mix.
/// @throws error_exception if the address or the file is invalid.
connection_settings resolve_connection_settings(const connection_flags& flags);

} // namespace swactor::cli
