// Node processes on real etcd servers, and their etcd settings.

#include "etcd_server.hpp"

#include "config/reader.hpp"
#include "swactor/policy/strategies.hpp"
#include "util/error.hpp"

#include <format>

using namespace swactor;
using namespace swactor::test;

namespace {

struct etcd_nodes : process_cluster {
  etcd_nodes() {
    voters.clear();
    configure("shop");
  }

  void configure(std::string_view name, std::string_view keys = {},
                 std::string_view lease_length = "2s") {
    trees = std::format(
      "[cluster]\nname = '{}'\nlease = '{}'\netcd = ['{}']\n{}\n{}{}", name,
      lease_length, server.get_url(), keys, make_tree_table("app"),
      make_journal_table("db"));
  }

  etcd_server server;
};

/// Returns the config errors for these keys of `[cluster]` and `[etcd]`.
std::string get_config_errors(const std::string& url,
                              const std::string& etcd_table = {},
                              const std::string& cluster = "name = 'c'") try {
  const strategies built_in;
  config::read_text(
    std::format("[node]\nname = 'a'\n[cluster]\n{}\netcd = ['{}']\n[etcd]\n{}",
                cluster, url, etcd_table),
    "a.toml", {.strategies = built_in}, {});
  return {};
} catch (const util::error_exception& cause) {
  return cause.what();
}

} // namespace

TEST_CASE("settings for etcd are checked") {
  const std::string loopback_url = "http://127.0.0.1:2379";
  const std::string login = "user = 'u'\npassword_env = 'P'\n";
  const std::string insecure = "name = 'c'\ninsecure = true";
  CHECK_THAT(get_config_errors(loopback_url, login), Catch::Equals(""));
  CHECK_THAT(get_config_errors("HTTPS://[fd00::1]:2379/", login),
             Catch::Equals(""));
  CHECK_THAT(get_config_errors("http://etcd:2379", "", insecure),
             Catch::Equals(""));
  CHECK_THAT(get_config_errors("http://etcd:2379"),
             contains("set cluster.insecure = true"));
  CHECK_THAT(get_config_errors("http://etcd:2379", login, insecure),
             contains("clear text"));
  CHECK_THAT(get_config_errors("etcd:2379"),
             contains("a.toml:5: cluster.etcd: endpoint 1"));
  CHECK_THAT(get_config_errors("https://etcd"), contains("usually :2379"));
  CHECK_THAT(get_config_errors("https://etcd:0"), contains("from 1 to 65535"));
  CHECK_THAT(get_config_errors("https://etcd:2379/v3"),
             contains("set etcd.prefix"));
  CHECK_THAT(get_config_errors("https://0.0.0.0:2379"),
             contains("is a wildcard address"));
  CHECK_THAT(get_config_errors(loopback_url + "', '" + loopback_url),
             contains("listed twice"));
  CHECK_THAT(get_config_errors(loopback_url, "ca = 'ca.pem'"),
             contains("use https://"));
  CHECK_THAT(get_config_errors(loopback_url, "certificate = 'c'"),
             contains("requires etcd.key"));
  CHECK_THAT(get_config_errors(loopback_url, "key = 'k'"),
             contains("requires etcd.certificate"));
  CHECK_THAT(get_config_errors(loopback_url, "user = 'u'"),
             contains("requires etcd.password_file"));
  CHECK_THAT(get_config_errors(loopback_url, "password_env = 'P'"),
             contains("requires etcd.user"));
  CHECK_THAT(get_config_errors(loopback_url, login + "password_file = 'p'"),
             contains("not both"));
  CHECK_THAT(get_config_errors(loopback_url, "", "name = 'c/d'"),
             contains("cluster.name"));
  CHECK_THAT(get_config_errors(loopback_url, "", "name = 'c'\nlease = '1s'"),
             contains("must be between 2s and 10min with etcd, got 1s"));
}

TEST_CASE("an error omits a secret in an endpoint") {
  for (const auto* url :
       {"https://root:sesame@etcd:2379", "root:sesame@etcd", "https://u:sesame",
        "https://etcd:2379?password=sesame", "https://u:ses/ame@etcd:1"})
    CHECK_THAT(get_config_errors(url),
               contains("endpoint 1") && !contains("ses"));
}

TEST_CASE_METHOD(process_cluster,
                 "the sample for etcd is valid and hides secrets") {
  setenv("ETCD_PASSWORD", "sesame", 1);
  auto check_result = run_program(
    "swactor-node",
    {"--check", "--config", SWACTOR_SOURCE_DIR "/configs/etcd/secure.toml"});
  CHECK(check_result.exit_code == 0);
  CHECK_THAT(check_result.stdout_text,
             contains("lease = \"8s\"") && !contains("sesame"));
  CHECK(run_program("swactor-node", {"--check", "--config",
                                     SWACTOR_SOURCE_DIR "/configs/etcd/a.toml"})
          .exit_code
        == 0);
}

TEST_CASE_METHOD(etcd_nodes, "all nodes may be replaced at once") {
  server.run();
  start({"a", "b"});
  auto first = await_owner("b", "db");
  run_command("a", "add app extra --type echo");
  for (const auto* verb : {"add", "remove"})
    CHECK_THAT(run_refused_command("b", std::format("voters {} a", verb)),
               contains("refused: this cluster coordinates through etcd"));
  kill_node("a");
  kill_node("b");
  start({"c", "d"});
  await_owner("c", "db", first);
  CHECK(await_query("d", "call extra hello")["reply"] == "hello");
  CHECK(get_process("c").stop_with_signal(SIGTERM) == 0);
  CHECK(get_process("d").stop_with_signal(SIGTERM) == 0);
  CHECK(blocking_client{{{server.client_endpoint}}}(
          etcd::make_prefix_range("/swactor/shop/live/"))
          .kvs.size()
        == 1);
  CHECK(has_no_overlap());
  CHECK(!std::filesystem::exists(directory / "data"));
}

TEST_CASE_METHOD(etcd_nodes, "children stop without etcd and return with it") {
  launch("a");
  auto reports_unreachable_etcd = [](json& status) {
    return status["problem"].dump().contains("etcd is unreachable: http://");
  };
  await_query("a", "status", reports_unreachable_etcd);
  server.run();
  auto first = await_owner("a", "db");
  server.wipe();
  await_history("stop db a");
  await_query("a", "status", reports_unreachable_etcd);
  server.run();
  await_owner("a", "db", first);
  CHECK(has_no_overlap());
}

TEST_CASE_METHOD(etcd_nodes, "a wipe of etcd loses no added child") {
  server.run();
  start({"a", "b"});
  run_command("a", "add app extra --type echo");
  auto first = await_owner("a", "extra");
  server.wipe();
  server.run();
  await_owner("b", "extra", first);
  CHECK(has_no_overlap());
}

TEST_CASE_METHOD(etcd_nodes, "children restart while etcd is full") {
  server.run({"--quota-backend-bytes=1000000"});
  configure("shop", {}, "4s");
  trees +=
    make_tree_table("flaky", "intensity.restarts = 1000\nbackoff.max = '10ms'")
    + make_journal_table("crasher", {}, ", crash_after = '200ms'");
  start({"a"});
  await_owner("a", "db");
  blocking_client send_request{{{server.client_endpoint}}};
  REQUIRE(wait_until([&] {
    etcd::put filler{"filler", std::string(200 << 10, 'x')};
    return send_request(etcd::txn{{}, {filler}}).error.code == errc::storage;
  }));
  REQUIRE(wait_until(
    [&] { return server.post("maintenance/alarm").contains("alarms"); }));
  // This write cannot commit, so the command is not acknowledged.
  CHECK(run_ctl("a", "--timeout 1s add app first --type echo").exit_code != 0);
  REQUIRE(get_process("a").await_log("etcd is full"));
  CHECK_THAT(run_refused_command("a", "add app second --type echo"),
             contains("etcd is full"));
  await_history("start crasher a",
                std::ranges::count(get_history(), "start crasher a") + 3);

  server.run();
  json alarm = server.post("maintenance/alarm")["alarms"][0];
  alarm["action"] = "DEACTIVATE";
  server.post("maintenance/alarm", alarm);
  await_query("a", "add app second --type echo");
  CHECK(has_no_overlap());
}

TEST_CASE_METHOD(etcd_nodes, "keys of format 1 are loaded completely") {
  server.run();
  auto sample = json::parse(
    read_file(SWACTOR_SOURCE_DIR "/tests/data/format-1/etcd-keys.json"));
  for (const auto& [key, base64_value] : sample.items()) {
    auto request = json::parse(etcd::format_request(etcd::range{key}).body);
    server.post("kv/put", {{"key", request["key"]}, {"value", base64_value}});
  }
  // The nodes' files have no trees, so all of these come from the sample.
  trees = std::format("[cluster]\nname = 'shop'\nlease = '2s'\netcd = ['{}']\n",
                      server.get_url());
  const auto* capabilities =
    "labels = { zone = 'eu' }\nresources = { gpu = 2 }";
  auto check_cluster = [this] {
    for (const auto* name :
         {"web-0", "web-1", "cache", "trainer", "db", "jobs-1", "extra"})
      CHECK(await_child("a", name, "running")["node"] == "a");
    auto status = await_node("a", "b", "draining");
    CHECK(find_by_name(status["children"], "paused")["state"] == "stopped");
    CHECK(find_by_name(status["children"], "job")["state"] == "finished");
    // With the supervisors backend and jobs.
    CHECK(status["children"].size() == 11);
    CHECK(await_owner("a", "extra")["token"] > 1'799'428'381'583'140);
  };
  launch("a", capabilities);
  launch("b", capabilities);
  check_cluster();
  // The second run reads the sample with this version's writes after it.
  kill_node("a");
  kill_node("b");
  launch("a", capabilities);
  launch("b", capabilities);
  check_cluster();
}

TEST_CASE_METHOD(etcd_nodes, "a restart of a child writes nothing to etcd") {
  server.run();
  configure("shop", {}, "5s");
  start({"a"});
  auto first = await_owner("a", "db");
  blocking_client send_request{{{server.client_endpoint}}};
  auto before = send_request(etcd::range{"key"}).revision;
  run_command("a", "kill db");
  await_owner("a", "db", first);
  CHECK(send_request(etcd::range{"key"}).revision == before);
}

TEST_CASE_METHOD(etcd_nodes, "a node uses TLS and a login and logs no secret") {
  server.run_with_tls();
  server.enable_authentication();
  const auto& [ca, certificate, key] = server.client_files;
  configure("shop",
            std::format("[etcd]\nca = '{}'\ncertificate = '{}'\nkey = "
                        "'{}'\nuser = 'node'\npassword_file = 'password'",
                        ca.string(), certificate.string(), key.string()));
  CHECK(launch("a").await_exit() == 2);
  CHECK_THAT(get_process("a").get_stderr(),
             contains("etcd.password_file: cannot use"));
  std::ofstream{directory / "password"} << "not sesame";
  REQUIRE(launch("a").await_log("invalid user ID or password"));
  std::ofstream{directory / "password"} << "sesame";
  await_owner("a", "db");
  CHECK(get_process("a").stop_with_signal(SIGTERM) == 0);
  CHECK_THAT(get_process("a").get_stderr(), !contains("sesame"));
}

TEST_CASE_METHOD(etcd_nodes, "two clusters share one etcd") {
  server.run();
  launch("a");
  configure("shop", "[etcd]\nprefix = '/other/'");
  launch("b");
  configure("shop2");
  launch("c");
  for (const auto* id : {"a", "b", "c"}) {
    CHECK(await_owner(id, "db")["node"] == id);
    CHECK(await_query(id, "status")["nodes"].size() == 1);
  }
}

TEST_CASE_METHOD(etcd_nodes, "a node with etcd has nothing to recover") {
  auto& rejected_process = launch("a", "", {"--recover"});
  CHECK(rejected_process.await_exit() == 2);
  CHECK_THAT(rejected_process.get_stderr(), contains("this one uses etcd"));
}
