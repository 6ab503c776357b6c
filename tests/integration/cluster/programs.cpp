// The command lines, output and exit codes of swactor-node and swactorctl.

#include "net/tcp_socket.hpp"
#include "support/processes.hpp"

#include <format>

using namespace swactor;
using namespace swactor::test;

namespace {

/// A cluster of one with the child `db` and the pool `jobs`.
struct one_node : process_cluster {
  one_node() {
    voters = {};
    trees += make_journal_table("db")
             + make_tree_table("jobs", "pool = { type = 'echo' }");
    start({"a"}, gpu_label);
    token = await_owner("a", "db")["token"];
  }

  std::string get_output(const std::string& command) {
    auto result = run_ctl("a", command);
    CHECK(result.exit_code == 0);
    CHECK(result.stderr_text.empty());
    return result.stdout_text;
  }

  uint64_t token = 0;
};

/// Checks that a program failed with `exit_code` and one line on stderr, and
/// returns that line.
std::string get_error_line(const process_result& result, int exit_code) {
  CHECK(result.exit_code == exit_code);
  CHECK(result.stdout_text.empty());
  CHECK(std::ranges::count(result.stderr_text, '\n') == 1);
  return result.stderr_text;
}

} // namespace

TEST_CASE_METHOD(one_node, "every command prints text") {
  CHECK_THAT(get_output("status"), contains("leader") && contains("gpu=a100")
                                     && contains("\n└─ db  running  a"));
  CHECK(get_output("whereis db")
        == std::format("db is running on a with token {}\n", token));
  CHECK(get_output("call db hello") == "hello\n");
  CHECK_THAT(get_output("add app web --type echo"),
             contains("web is running on a"));
  CHECK_THAT(get_output("add app far --type echo --requires tpu"),
             contains("far is pending: no node fits"));
  CHECK_THAT(get_output("add jobs"), contains("jobs-1 is running"));
  CHECK(get_output("stop web") == "stopped web\n");
  CHECK_THAT(get_output("start web"), contains("web is running on a"));
  CHECK(get_output("kill web") == "killed web\n");
  CHECK(get_output("remove web") == "removed web\n");
  CHECK_THAT(get_output("voters"),
             contains(to_string(get_address("a")) + "  leader"));
  CHECK(get_error_line(run_ctl("a", "whereis web"), 1)
        == "swactorctl: name 'web' is not registered\n");
  CHECK_THAT(get_process("a").get_stderr(),
             Catch::Matches(R"([-\d]{10}T[:.\d]{12}Z info \[a\] [\s\S]*)"));
}

TEST_CASE_METHOD(one_node, "every command prints JSON") {
  auto status = run_command("a", "status");
  CHECK(status["leader"] == "a");
  CHECK(status["nodes"][0]["address"] == to_string(get_address("a")));
  CHECK(status["nodes"][0]["types"] == json{"echo", "journal"});
  CHECK(status["roots"].size() == 2);
  auto db = status["children"].at(0);
  CHECK(db.erase("uptime_ms") == 1);
  CHECK(db
        == json{{"name", "db"},
                {"supervisor", "app"},
                {"type", "journal"},
                {"state", "running"},
                {"node", "a"},
                {"generation", 1},
                {"restarts", 0},
                {"token", token},
                {"reason", nullptr},
                {"last_exit", nullptr},
                {"added", false}});
  CHECK(run_command("a", "whereis db")
        == json{{"name", "db"}, {"node", "a"}, {"token", token}});
  CHECK(run_command("a", "call db", 0, {"zwölf \"x\"\n"})
        == json{{"name", "db"}, {"reply", "zwölf \"x\"\n"}});
  CHECK(run_command("a", "add jobs mine")["supervisor"] == "jobs");
  CHECK(run_command("a", "stop db") == json{{"name", "db"}});
  CHECK(run_command("a", "start db")["generation"] == 2);
  CHECK(run_command("a", "kill db") == json{{"name", "db"}});
  CHECK(run_command("a", "remove db") == json{{"name", "db"}});
  CHECK(run_command("a", "voters")["voters"][0]["reachable"] == true);
}

TEST_CASE_METHOD(
  one_node,
  "a command that the cluster rejects exits with 1 and prints the reason") {
  for (const auto* command :
       {"kill x", "stop x", "start x", "remove x", "add x y --type echo"})
    CHECK_THAT(run_refused_command("a", command),
               contains("no_such_child") && contains("'x'"));
  CHECK_THAT(run_refused_command("a", "call x hello"),
             contains("unknown_name"));
  CHECK_THAT(run_refused_command("a", "call app hello"),
             contains("is a supervisor"));
  CHECK_THAT(run_refused_command("a", "start db"), contains("already_running"));
  CHECK_THAT(run_refused_command("a", "add app db --type echo"),
             contains("duplicate_child"));
  CHECK_THAT(run_refused_command("a", "add db x --type echo"),
             contains("is not a supervisor"));
  CHECK_THAT(run_refused_command("a", "add app x --type ecko"),
             contains("'ecko'"));
  CHECK_THAT(run_refused_command("a", "add app x"), contains("type"));
  CHECK_THAT(run_refused_command("a", "add app x --type journal"),
             contains("'path'"));
  CHECK_THAT(run_refused_command("a", "add app x --type echo --arg k=v"),
             contains("'k'"));
  CHECK_THAT(run_refused_command("a", "voters add b"),
             contains("single-node cluster"));
  CHECK(run_command("a", "status")["children"].size() == 1);
  CHECK(get_history() == lines{"start db a"});
}

TEST_CASE_METHOD(process_cluster,
                 "wrong usage exits with 2 and an absent node with 3") {
  auto get_usage_error = [this](const std::string& command) {
    return get_error_line(run_ctl("a", command), 2);
  };
  CHECK_THAT(get_usage_error(""), contains("a command is missing"));
  CHECK_THAT(get_usage_error("statsu"), contains("did you mean 'status'"));
  CHECK_THAT(get_usage_error("call db"), contains("call NAME TEXT"));
  CHECK_THAT(get_usage_error("status --loud"), contains("--loud"));
  CHECK_THAT(get_usage_error("status --timeout soon"), contains("'soon'"));
  CHECK_THAT(get_usage_error("status --timeout 0s"),
             contains("more than zero"));
  CHECK_THAT(get_usage_error("stop db --type echo"),
             contains("belong to 'add'"));
  CHECK_THAT(get_usage_error("add app x --type echo --arg k"),
             contains("KEY=VALUE"));
  CHECK_THAT(get_usage_error("add app x --type echo --restart transent"),
             contains("'transient'"));
  CHECK_THAT(get_usage_error("add app x --type echo --resource gpu=many"),
             contains("'many'"));
  CHECK_THAT(get_usage_error("add app x --type echo --replicas two"),
             contains("'two'"));
  CHECK_THAT(get_usage_error("add jobs --prefers gpu"),
             contains("need --type"));
  CHECK_THAT(get_usage_error("drain a --dry-run"),
             contains("belongs to 'apply'"));
  CHECK_THAT(get_usage_error("events --watch"),
             contains("belongs to 'status'"));
  CHECK_THAT(get_usage_error("status --follow"),
             contains("belongs to 'events'"));
  CHECK_THAT(get_usage_error("apply absent.toml"),
             contains("absent.toml: cannot read the file"));
  CHECK_THAT(
    get_error_line(
      run_program("swactorctl", {"--connect", "no-port", "status"}), 2),
    contains("'no-port'"));
  CHECK_THAT(get_error_line(run_program("swactor-node", {}), 2),
             contains("--config"));
  CHECK_THAT(get_error_line(run_ctl("a", "status"), 3),
             contains("cannot connect to " + to_string(get_address("a"))));
  CHECK(run_command("a", "status", 3)["error"] == "unreachable");
}

TEST_CASE_METHOD(process_cluster, "both programs have help and a version") {
  std::string program = GENERATE("swactor-node", "swactorctl");
  auto help = run_program(program, {"--help"});
  CHECK(help.exit_code == 0);
  CHECK_THAT(help.stdout_text, Catch::StartsWith("Usage: " + program));
  auto version = run_program(program, {"--version"});
  CHECK(version.exit_code == 0);
  CHECK_THAT(version.stdout_text,
             Catch::Matches(program + R"( \d+\.\d+\.\d+\n)"));
}

TEST_CASE_METHOD(process_cluster,
                 "check prints the effective config and creates no file") {
  trees += make_journal_table("db");
  auto checked =
    run_program("swactor-node", {"--check", "--config", write_config("a")});
  CHECK(checked.exit_code == 0);
  CHECK_THAT(checked.stdout_text, contains("strategy = \"one_for_one\""));
  CHECK(!std::filesystem::exists(directory / "data"));
  CHECK(get_history().empty());
}

TEST_CASE_METHOD(process_cluster,
                 "a node that cannot start prints the reason in one line") {
  auto get_start_error = [this](const std::string& file, int exit_code) {
    return get_error_line(run_program("swactor-node", {"--config", file}),
                          exit_code);
  };
  CHECK_THAT(get_start_error(directory / "absent.toml", 2),
             contains("absent.toml"));
  CHECK_THAT(get_start_error(write_config("a", "lables = {}"), 2),
             contains("a.toml:4: node.lables: unknown key"));
  auto occupied_port = net::tcp_socket::listen(get_address("a"));
  CHECK_THAT(
    get_start_error(write_config("a"), 1),
    contains(to_string(get_address("a")) + ": Address already in use"));
  std::ofstream{directory / "open.toml"}
    << "[node]\nname = 'a'\nlisten = '192.0.2.1:4201'\n";
  CHECK_THAT(
    get_error_line(run_program("swactor-node", {"--check", "--config",
                                                directory / "open.toml"}),
                   2),
    contains("insecure = true"));
}
