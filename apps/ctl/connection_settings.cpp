#include "ctl/connection_settings.hpp"

#include "cli/command_line.hpp"
#include "config/reader.hpp"

namespace swactor::cli {

namespace {

connection_flags read_environment_flags() {
  return {get_environment_variable("SWACTOR_CONNECT"),
          get_environment_variable("SWACTOR_CA"),
          get_environment_variable("SWACTOR_CERTIFICATE"),
          get_environment_variable("SWACTOR_KEY")};
}

connection_flags read_file_flags(const std::filesystem::path& file) {
  auto config = config::read_trees_file(file);
  auto node = config.public_address();
  if (node.is_wildcard())
    node.host = node.host == "::" ? "::1" : "127.0.0.1";
  if (!config.tls)
    return {to_string(node)};
  auto directory = file.parent_path();
  return {to_string(node), directory / config.tls->ca,
          directory / config.tls->certificate, directory / config.tls->key};
}

} // namespace

connection_settings resolve_connection_settings(const connection_flags& flags) {
  auto defaults = flags.config.empty() ? read_environment_flags()
                                       : read_file_flags(flags.config);
  auto get_value = [&](auto member) {
    return (flags.*member).empty() ? defaults.*member : flags.*member;
  };
  auto node = get_value(&connection_flags::connect);
  connection_settings result{
    node.empty() ? node_config{}.listen : address::parse(node),
    tls_config{get_value(&connection_flags::ca),
               get_value(&connection_flags::certificate),
               get_value(&connection_flags::key)}};
  const auto& tls = *result.tls;
  if (tls.ca.empty() && tls.certificate.empty() && tls.key.empty())
    result.tls.reset();
  return result;
}

} // namespace swactor::cli
