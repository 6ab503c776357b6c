#pragma once

// Valid and invalid certificates, and node processes that use them.

#include "ctl/authority.hpp"
#include "support/processes.hpp"
#include "swactor/node_config.hpp"

#include <format>

namespace swactor::test {

/// Keeps a test that listens on a wildcard off the machine's real network.
inline void require_own_network() {
  REQUIRE(std::getenv("SWACTOR_NETWORK_NAMESPACE") != nullptr);
}

/// A CA in its own temporary directory.
class test_ca {
public:
  static constexpr cli::validity_period current{-1h, 1h};
  static constexpr cli::validity_period past{-2h, -1h};
  static constexpr cli::validity_period future{1h, 2h};

  explicit test_ca(const std::string& name = "our CA",
                   cli::validity_period period = current)
    : credentials_(cli::issue_certificate(cli::generate_key(), name,
                                          cli::certificate_kind::authority,
                                          period, nullptr)) {
    cli::save_certificate(credentials_.certificate, directory_ / "ca.pem");
  }

  /// Writes the key and certificate of `name`, replacing existing ones.
  tls_config
  issue_files(const std::string& name, cli::validity_period period = current,
              cli::certificate_kind kind = cli::certificate_kind::node) const {
    tls_config files{directory_ / "ca.pem", directory_ / (name + ".pem"),
                     directory_ / (name + ".key")};
    auto issued = cli::issue_certificate(cli::generate_key(), name, kind,
                                         period, &credentials_);
    std::filesystem::remove(files.key);
    cli::save_key(issued.key, files.key);
    cli::save_certificate(issued.certificate, files.certificate);
    return files;
  }

private:
  temp_directory directory_;
  cli::credentials credentials_;
};

inline std::string format_tls_table(const tls_config& files) {
  return std::format("\n[tls]\nca = '{}'\ncertificate = '{}'\nkey = '{}'\n",
                     files.ca.string(), files.certificate.string(),
                     files.key.string());
}

/// Returns the options that make `swactorctl` use `files`.
inline std::string format_tls_options(const tls_config& files) {
  return std::format(" --ca {} --certificate {} --key {}", files.ca.string(),
                     files.certificate.string(), files.key.string());
}

/// Node processes whose tree has one child, `db`, which requires a GPU.
struct tls_cluster : process_cluster {
  test_ca trusted_ca;
  /// Whether `join_node` and `with_admin_options` use TLS.
  bool use_tls = true;
  tls_config admin = trusted_ca.issue_files("admin", test_ca::current,
                                            cli::certificate_kind::client);

  tls_cluster() {
    lease = "1500ms";
    trees += make_journal_table("db", gpu_requirement);
  }

  std::string with_admin_options(const std::string& command) const {
    return use_tls ? command + format_tls_options(admin) : command;
  }

  /// Starts a node, and waits until it has joined.
  logged_process& join_node(const std::string& id, std::string_view keys = {}) {
    auto& started = launch(
      id,
      std::format("{}{}", keys,
                  use_tls ? format_tls_table(trusted_ca.issue_files(id)) : ""));
    await_query(id, with_admin_options("status"), [&](json& result) {
      return result["problem"].is_null()
             && find_by_name(result["nodes"], id)["state"] == "up";
    });
    return started;
  }

  /// Waits until `db` runs on `expected_node`, and replies through
  /// `entry_node`.
  json wait_for_db(const std::string& expected_node,
                   const std::string& entry_node = "a") {
    auto owner = await_query(
      entry_node, with_admin_options("whereis db"),
      [&](json& result) { return result["node"] == expected_node; });
    CHECK(await_query(entry_node, with_admin_options("call db hello"))["reply"]
          == "hello");
    return owner;
  }
};

} // namespace swactor::test
