// Node processes with TLS, and the error that each side reports for a
// rejection.

#include "integration/tls/fixtures.hpp"

#include <format>

using namespace swactor;
using namespace swactor::test;

TEST_CASE_METHOD(tls_cluster, "a cluster fails over through TLS") {
  voters = {"a", "b", "c"};
  for (const auto& id : voters)
    launch(id, std::format("{}{}", id == "b" ? gpu_label : "",
                           format_tls_table(trusted_ca.issue_files(id))));
  auto first = wait_for_db("b");
  auto& d = join_node("d", gpu_label);
  kill_node("b");
  CHECK(wait_for_db("d", "c")["token"] > first["token"]);
  CHECK(d.stop_with_signal(SIGTERM) == 0);
  CHECK(has_no_overlap());
}

TEST_CASE_METHOD(tls_cluster, "both ends report an untrusted issuer") {
  auto& a = join_node("a");
  test_ca untrusted_ca{"their CA"};
  auto untrusted_files = untrusted_ca.issue_files("x");
  std::string peer_error =
    "the peer's certificate 'a' has an untrusted issuer: it is "
    "signed by another CA, 'our CA'";
  std::string node_error =
    "the peer rejects the local certificate (untrusted issuer)";
  SECTION("when neither trusts the other") {}
  SECTION("when only the client trusts both CAs") {
    std::ofstream{untrusted_files.ca, std::ios::app} << read_file(admin.ca);
    peer_error = node_error;
    node_error = "the peer's certificate 'x' has an untrusted issuer";
  }
  CHECK_THAT(run_command("a", "status" + format_tls_options(untrusted_files),
                         3)["reason"],
             contains(peer_error));
  CHECK(a.await_log(node_error));
  CHECK(launch("x", format_tls_table(untrusted_files)).await_log(peer_error));
  CHECK(run_command("a", with_admin_options("status"))["nodes"].size() == 1);
}

TEST_CASE_METHOD(tls_cluster, "both ends report a mix of TLS and plain CAF") {
  std::string tls_side_error = "the peer uses plain CAF, but TLS is required";
  std::string plain_side_error =
    "the peer requires TLS, but no certificate is set";
  use_tls = GENERATE(true, false);
  auto& a = join_node("a");
  const auto& peer_error = use_tls ? plain_side_error : tls_side_error;
  auto options = use_tls ? "" : format_tls_options(admin);
  CHECK_THAT(run_command("a", "status" + options, 3)["reason"],
             contains(peer_error));
  CHECK(a.await_log(use_tls ? tls_side_error : plain_side_error));
  CHECK(
    launch("b", use_tls ? "" : format_tls_table(trusted_ca.issue_files("b")))
      .await_log(peer_error));
}

TEST_CASE_METHOD(
  tls_cluster, "a certificate that expires is reported and renewed in place") {
  auto& a =
    launch("a", format_tls_table(trusted_ca.issue_files("a", {-1h, 4s})));
  REQUIRE(a.await_log("listening on"));
  REQUIRE(wait_until([this] {
    return run_ctl("a", with_admin_options("status"))
      .stderr_text.contains("certificate 'a' has expired");
  }));
  CHECK(
    a.await_log("the peer rejects the local certificate, which has expired"));
  trusted_ca.issue_files("a", test_ca::future);
  CHECK(run_ctl("a", with_admin_options("status")).exit_code == 3);
  CHECK(a.await_log("cannot reload the TLS files"));
  trusted_ca.issue_files("a");
  join_node("b", gpu_label);
  wait_for_db("b");
  CHECK(a.await_log("reloaded the TLS files"));
}
