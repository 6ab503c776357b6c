#pragma once

#include "cli/command_line.hpp"
#include "cli/stderr_log.hpp"
#include "swactor/node_config.hpp"

namespace swactor::cli {

/// The flags of a node program. Environment variables supply the unset ones.
class node_flags {
public:
  void register_options(options::options_description& description);

  /// @throws error_exception that names the flag or variable with an invalid
  ///   value.
  config_overrides get_overrides() const;

  /// @throws error_exception as `get_overrides` does.
  log_format get_log_format() const;

  /// @throws error_exception for an invalid address, or without `--recover`.
  std::vector<address> get_skipped_voters() const;

  std::string config_file;
  bool is_check = false;
  bool is_recovery = false;

private:
  std::string log_format_;
  std::string name_;
  std::string listen_;
  std::string advertise_;
  std::string http_;
  std::string data_dir_;
  std::vector<std::string> skipped_voters_;
  std::vector<std::string> labels_;
  std::vector<std::string> resources_;
};

} // namespace swactor::cli
