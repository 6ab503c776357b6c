// Tests what a single-node cluster stores about children that exit during its
// shutdown.

#include "simulation/scenarios/scenario.hpp"

using namespace swactor;
using namespace swactor::sim;

namespace {

struct single_node_fixture {
  /// Starts `root` with one more child, which is the first to be stopped. While
  /// that child stops, "job" exits as `kind`. Then restarts the node.
  void restart_with_exit(supervisor_spec root, exit_kind kind) {
    cluster.bootstrap(root.child(make_job("last")));
    auto& host = node.process->host;
    auto& exiting = *std::ranges::find_if(host.instances,
                                          [](const simulated_instance& child) {
                                            return child.command.name == "job";
                                          });
    const auto& last = cluster.get_instance("last");
    node.process->leave();
    cluster.wait_until([&] { return last.scheduled_exit.has_value(); });
    host.schedule_exit(exiting, kind);
    cluster.wait_until([&] { return node.process == nullptr; });
    cluster.start_node(node);
    cluster.wait_for_convergence();
  }

  child_state get_state(const std::string& name) const {
    return scenario::get_replica_status(node, name).state;
  }

  scenario cluster{1};
  simulated_node& node = cluster.nodes[0];
  supervisor_spec root{"root"};
  supervisor_spec inner{"inner"};
};

} // namespace

TEST_CASE_METHOD(single_node_fixture,
                 "a job that finishes during a shutdown does not run again") {
  auto finishing = make_job("job").restart(transient);
  SECTION("if its supervisor is still running") {
    root.child(inner.child(finishing));
  }
  SECTION("if its supervisor is stopping already") {
    root.child(finishing);
  }
  restart_with_exit(root, exit_kind::clean);
  CHECK(get_state("job") == child_state::finished);
  CHECK(get_state("last") == child_state::running);
}

TEST_CASE_METHOD(single_node_fixture, "a child that is killed at the deadline "
                                      "of a shutdown runs again") {
  SECTION("under a strategy that restarts nothing") {
    root.child(inner.strategy(notify).child(make_job("job")));
  }
  SECTION("if its exit would end its supervisor") {
    inner.auto_shutdown(auto_shutdown::any_significant)
      .child(make_job("job").restart(temporary).significant());
    root.child(child_spec{inner}.restart(transient));
  }
  restart_with_exit(root, exit_kind::lost);
  CHECK(get_state("job") == child_state::running);
  CHECK(get_state("inner") == child_state::running);
}

TEST_CASE_METHOD(single_node_fixture, "a significant job that finishes during "
                                      "a shutdown ends its supervisor") {
  auto significant_job = make_job("job").restart(transient).significant();
  auto mode =
    GENERATE(auto_shutdown::any_significant, auto_shutdown::all_significant);
  SECTION("that is still running") {
    inner.auto_shutdown(mode).child(significant_job);
    restart_with_exit(root.child(child_spec{inner}.restart(transient)),
                      exit_kind::clean);
    CHECK(get_state("inner") == child_state::finished);
  }
  SECTION("that is stopping already") {
    restart_with_exit(root.auto_shutdown(mode).child(significant_job),
                      exit_kind::clean);
    CHECK(get_state("root") == child_state::finished);
  }
  SECTION("which starts again if it is permanent") {
    inner.auto_shutdown(mode).child(significant_job);
    restart_with_exit(root.child(inner), exit_kind::clean);
    CHECK(get_state("job") == child_state::running);
  }
}

TEST_CASE_METHOD(single_node_fixture,
                 "a significant job that a shutdown stops keeps its "
                 "all_significant supervisor running") {
  root.auto_shutdown(auto_shutdown::all_significant)
    .child(make_job("other").restart(transient).significant())
    .child(make_job("job").restart(transient).significant());
  restart_with_exit(root, exit_kind::clean);
  CHECK(get_state("job") == child_state::finished);
  CHECK(get_state("other") == child_state::running);
}
