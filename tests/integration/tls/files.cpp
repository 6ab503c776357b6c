// `swactorctl certs`, and the validation of a node's own TLS files.

#include "integration/tls/fixtures.hpp"
#include "security/tls_check.hpp"

using namespace swactor;
using namespace swactor::test;

namespace {

struct certs_fixture : tls_cluster {
  std::filesystem::path output_directory = directory / "certs";

  process_result run_certs(lines words) const {
    words.insert(words.begin(), {"certs", "--dir", output_directory});
    return run_program("swactorctl", words);
  }

  tls_config get_tls_files(const std::string& name) const {
    return {output_directory / "ca.pem", output_directory / (name + ".pem"),
            output_directory / (name + ".key")};
  }
};

} // namespace

TEST_CASE("each error in a node's own TLS files is reported") {
  test_ca trusted_ca;
  auto valid_files = trusted_ca.issue_files("a");
  auto other = trusted_ca.issue_files("b");
  auto get_error_message = [](const tls_config& files) {
    return security::check_tls(files, security::tls_role::node)
      .error_or({})
      .message;
  };
  auto get_error_with = [&](auto member, const std::filesystem::path& file) {
    auto changed = valid_files;
    changed.*member = file;
    return get_error_message(changed);
  };
  CHECK(get_error_message(valid_files).empty());
  for (auto member :
       {&tls_config::ca, &tls_config::certificate, &tls_config::key}) {
    auto missing_file = valid_files.ca.parent_path() / "missing-file";
    CHECK_THAT(get_error_with(member, missing_file),
               contains(missing_file.string() + "' is missing"));
    CHECK_THAT(get_error_with(member, ""), contains("is missing"));
    CHECK_THAT(get_error_with(member, missing_file.parent_path()),
               contains("is unreadable"));
  }
  CHECK_THAT(get_error_with(&tls_config::certificate, valid_files.key),
             contains("holds no certificate"));
  CHECK_THAT(get_error_with(&tls_config::key, valid_files.ca),
             contains("holds no private key"));
  CHECK_THAT(get_error_with(&tls_config::key, other.key),
             contains("is mismatched"));
  CHECK_THAT(
    get_error_with(&tls_config::ca, test_ca{"their CA"}.issue_files("c").ca),
    contains("has an untrusted issuer: it is signed by another CA, 'our CA'"));
  CHECK_THAT(get_error_with(&tls_config::ca, test_ca{}.issue_files("c").ca),
             contains("has an untrusted issuer"));
  CHECK_THAT(get_error_message(trusted_ca.issue_files("old", test_ca::past)),
             contains("old.pem' has expired: it was valid until 2"));
  CHECK_THAT(get_error_message(trusted_ca.issue_files("new", test_ca::future)),
             contains("is not yet valid"));
  CHECK_THAT(
    get_error_message(test_ca{"old CA", test_ca::past}.issue_files("c")),
    contains("is from a CA that has expired"));
}

TEST_CASE_METHOD(tls_cluster,
                 "bad files stop a node and swactorctl with code 2") {
  auto expired = trusted_ca.issue_files("old", test_ca::past);
  auto& a = launch("a", format_tls_table(expired));
  CHECK(a.await_exit() == 2);
  CHECK_THAT(a.get_stderr(), contains("has expired"));
  auto result = run_ctl("a", "status" + format_tls_options(expired));
  CHECK(result.exit_code == 2);
  CHECK_THAT(result.stderr_text, contains("has expired"));
  auto& b = launch("b", format_tls_table(admin));
  CHECK(b.await_exit() == 2);
  CHECK_THAT(b.get_stderr(), contains("is for another purpose"));
}

TEST_CASE_METHOD(certs_fixture, "certs prints a table that starts a node") {
  auto issued = run_certs({"a", "--operator", "me"});
  REQUIRE(issued.exit_code == 0);
  auto table = issued.stdout_text.substr(issued.stdout_text.find("[tls]"));
  launch("a", table.substr(0, table.find("\n\n")));
  CHECK(await_query("a",
                    "status" + format_tls_options(get_tls_files("me")))["nodes"]
          .size()
        == 1);
  using std::filesystem::perms;
  CHECK(status(output_directory).permissions() == perms::owner_all);
  for (const auto* key : {"ca.key", "a.key", "me.key"})
    CHECK(status(output_directory / key).permissions()
          == (perms::owner_read | perms::owner_write));
  CHECK_FALSE(
    security::check_tls(get_tls_files("me"), security::tls_role::node));
}

TEST_CASE_METHOD(certs_fixture, "certs keeps its CA and every key") {
  REQUIRE(run_certs({"a"}).exit_code == 0);
  auto read_keys = [this] {
    return read_file(output_directory / "ca.key")
           + read_file(output_directory / "a.key");
  };
  auto before = read_keys();
  auto first = read_file(output_directory / "a.pem");
  auto repeated = run_certs({"b", "a"});
  CHECK(repeated.exit_code == 1);
  CHECK_THAT(repeated.stderr_text, contains("is never overwritten"));
  CHECK_FALSE(exists(output_directory / "b.key"));
  CHECK_THAT(run_certs({"b"}).stdout_text, contains("Using "));
  CHECK(run_certs({"--renew", "a", "--valid-for", "1s"}).exit_code == 0);
  CHECK(read_file(output_directory / "a.pem") != first);
  CHECK(wait_until([this] {
    return security::check_tls(get_tls_files("a"), security::tls_role::node)
      .error_or({})
      .message.contains("has expired");
  }));
  CHECK(security::check_tls(get_tls_files("b"), security::tls_role::node));
  CHECK((read_keys() == before));
  std::filesystem::remove(output_directory / "ca.key");
  CHECK_THAT(run_certs({"c"}).stderr_text, contains("ca.key' is missing"));
}

TEST_CASE_METHOD(certs_fixture, "a renewal keeps the role of a certificate") {
  REQUIRE(run_certs({"--viewer", "scraper", "--operator", "me"}).exit_code
          == 0);
  CHECK_THAT(run_certs({"--renew", "scraper"}).stderr_text,
             contains("has the role viewer, not node"));
  CHECK_THAT(run_certs({"--renew", "--viewer", "me"}).stderr_text,
             contains("has the role operator, not viewer"));
  CHECK(
    run_certs({"--renew", "--viewer", "scraper", "--operator", "me"}).exit_code
    == 0);
  CHECK_THAT(
    security::check_tls(get_tls_files("scraper"), security::tls_role::node)
      .error_or({})
      .message,
    contains("it is a viewer certificate"));
}

TEST_CASE_METHOD(certs_fixture,
                 "certs writes nothing for an invalid command line") {
  auto words = GENERATE(lines{"../a"}, lines{"ca"}, lines{"a", "a"}, lines{""},
                        lines{"a", "--valid-for", "365"},
                        lines{"a", "--valid-for", "infinite"});
  CHECK(run_certs(words).exit_code == 2);
  CHECK_FALSE(exists(output_directory));
}
