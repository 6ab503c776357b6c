// The lease guarantees hold while one part of a node blocks, stalls or ends.

#include "caf_compat/core.hpp"
#include "runtime/state_machine_actor.hpp"
#include "support/nodes.hpp"
#include "support/processes.hpp"
#include "util/strings.hpp"

#include <sys/stat.h>
#include <sysexits.h>

#include <format>
#include <latch>

using namespace swactor;
using namespace swactor::test;

namespace {

/// Node `a` votes and leads; `db` runs on `b`, and can move to `c`.
struct owner_and_spare : process_cluster {
  json start_cluster(std::string_view cluster_keys = {}) {
    trees = std::format("{}\n{}{}", cluster_keys, trees,
                        make_journal_table("db", gpu_requirement));
    start({"a"});
    start({"b"}, gpu_label);
    auto first = await_owner("a", "db");
    start({"c"}, gpu_label);
    return first;
  }
};

/// Nodes in this process. The destructor releases whatever a test has blocked.
struct blockable_nodes : in_process_cluster {
  ~blockable_nodes() {
    release();
  }

  std::function<void()> make_blocker() const {
    return [latch = released] { latch->wait(); };
  }

  void release() const {
    if (!released->try_wait())
      released->count_down();
  }

  void post_to_registry(const std::string& name, std::function<void()> work) {
    runtime::state_machine_actor::post(
      caf::actor_cast<caf_compat::handle>(get_node(name).handle()),
      std::move(work));
  }

  std::shared_ptr<std::latch> released = std::make_shared<std::latch>(1);
};

} // namespace

TEST_CASE_METHOD(
  owner_and_spare,
  "the kernel kills a suspended owner before its successor starts") {
  auto first = start_cluster();
  get_process("b").send_signal(SIGSTOP);
  CHECK(await_owner("a", "db", first)["node"] == "c");
  get_process("b").send_signal(SIGCONT);
  CHECK(get_process("b").await_exit() == 128 + SIGKILL);
  CHECK(has_no_overlap());
}

TEST_CASE_METHOD(owner_and_spare,
                 "a suspended node without exclusive children stays alive") {
  start_cluster();
  get_process("c").send_signal(SIGSTOP);
  await_query("a", "status", [](json& status) {
    return find_by_name(status["nodes"], "c")["reason"] == "is down";
  });
  get_process("c").send_signal(SIGCONT);
  await_node("c", "c", "up");
}

TEST_CASE_METHOD(
  owner_and_spare,
  "with cooperative fencing a resumed owner stops its replaced instance") {
  auto first = start_cluster("fencing = 'cooperative'");
  get_process("b").send_signal(SIGSTOP);
  CHECK(await_owner("a", "db", first)["node"] == "c");
  get_process("b").send_signal(SIGCONT);
  await_history("stop db b");
  for (const auto& record : read_journal())
    CHECK((record.node == "b") == (record.token <= first["token"]));
}

TEST_CASE_METHOD(owner_and_spare,
                 "a child that outlasts the lease ends its process with 70") {
  // The kernel's SIGKILL would win where the node's exit is scheduled late.
  start_cluster("fencing = 'cooperative'");
  REQUIRE(get_process("c").stop_with_signal(SIGTERM) == 0);
  // Opening a FIFO that has no reader blocks the child's constructor.
  REQUIRE(mkfifo((directory / "fifo").c_str(), 0600) == 0);
  run_ctl("a", "--timeout 200ms add app blocked --type journal --arg path=fifo "
               "--requires gpu");
  await_child("a", "blocked", "starting");
  // The host executes commands in order, so this response implies that the host
  // has received the start command.
  run_command("a", "stop db");
  kill_node("a");
  CHECK(get_process("b").await_exit() == EX_SOFTWARE);
}

TEST_CASE_METHOD(process_cluster, "a node blocks and ignores no signal, and "
                                  "SIGHUP and SIGPIPE stop nothing") {
  trees += make_journal_table("db");
  start({"a"});
  auto first = await_owner("a", "db");
  get_process("a").send_signal(SIGHUP);
  get_process("a").send_signal(SIGPIPE);
  CHECK(run_command("a", "call db hello")["reply"] == "hello");
  CHECK(await_owner("a", "db")["token"] == first["token"]);
  // A subprocess would inherit these two masks.
  std::ifstream status{
    std::format("/proc/{}/status", get_process("a").get_pid())};
  int mask_count = 0;
  for (std::string key, value; status >> key && std::getline(status, value);) {
    if (key != "SigBlk:" && key != "SigIgn:")
      continue;
    ++mask_count;
    for (int signal_number : {SIGHUP, SIGINT, SIGPIPE, SIGTERM})
      CHECK((std::stoull(value, nullptr, 16) >> (signal_number - 1) & 1) == 0);
  }
  CHECK(mask_count == 2);
  CHECK(get_process("a").stop_with_signal(SIGTERM) == 0);
}

TEST_CASE_METHOD(
  blockable_nodes,
  "a node whose log sink blocks joins, runs children and stops") {
  add_type("worker");
  root.child(make_remote_child("db"));
  launch("a", get_system("a"));
  launch("b", get_system("b"),
         {.log = [block = make_blocker()](auto, auto) { block(); }});
  await_all_joined();
  CHECK(await_state("db", child_state::running).node == "b");
  CHECK_FALSE(get_node("b").stop());
}

TEST_CASE_METHOD(blockable_nodes, "a node whose registry stalls is unhealthy "
                                  "and loses its children until it responds") {
  add_type("worker");
  root.child(make_remote_child("db"));
  start({"a", "b"});
  await_state("db", child_state::running);
  start({"c"});
  post_to_registry("b", make_blocker());
  CHECK(await_state("db", child_state::running, 2).node == "c");
  auto health = get_node("b").health();
  CHECK(health.is_stalled);
  CHECK_THAT(health.problem, contains("registry has handled no message"));
  release();
  CHECK(wait_until([&] { return get_node("b").health().has_lease; }));
  CHECK_FALSE(get_node("b").health().is_stalled);
}

TEST_CASE_METHOD(blockable_nodes,
                 "a node stops although its registry is stalled") {
  start({"a", "b"});
  post_to_registry("b", make_blocker());
  CHECK(get_node("b").stop() == errc::stuck);
}

TEST_CASE_METHOD(blockable_nodes,
                 "a node fails, and its children move, when an actor ends") {
  add_type("worker");
  root.child(make_remote_child("db"));
  trace errors;
  launch("b", get_system("b"), {.log = [errors](auto level, auto text) {
           if (level == log_level::error)
             errors.add(std::string{text});
         }});
  start({"a"});
  await_state("db", child_state::running);
  start({"c"});
  post_to_registry("b", [] { throw std::bad_alloc{}; });
  CHECK_THAT(describe(get_node("b").wait(test_timeout)),
             contains("registry has ended"));
  CHECK_THAT(util::join(errors.take_lines()),
             contains("stopping, since the node's registry"));
  CHECK(get_node("b").health().has_ended);
  CHECK(await_state("db", child_state::running, 2).node == "c");
}

TEST_CASE_METHOD(
  blockable_nodes,
  "a node whose CAF workers are all blocked reports to the leader") {
  start({"a"});
  auto& busy_system = get_system("b");
  // More than CAF starts workers on any machine.
  auto actor_count = 4 * std::max(std::thread::hardware_concurrency(), 4U);
  for (unsigned index = 0; index < actor_count; ++index)
    busy_system.spawn([block = make_blocker()](unsigned) { block(); }, index);
  start({"b"});
  CHECK(get_node("b").health().has_lease);
}
