#pragma once

#include "supervisor_under_test.hpp"
#include "support/child_process.hpp"
#include "swactor/all.hpp"

namespace swactor::bench {

/// A cluster on loopback: the node `main` in this process, and the other nodes
/// in copies of this program. Each node has the label `name`. The child types
/// are `worker`, which reports to the actor named `client`, and `quiet`, which
/// does not report. Each other node registers an actor under the node's name.
/// Given a name, or N for the names 0 to N - 1, that actor responds once the
/// names resolve on its node.
class test_cluster {
public:
  /// The first `voter_count` of `names` vote. Zero means a single-node cluster.
  test_cluster(caf::actor_system& system, std::vector<std::string> names,
               size_t voter_count);

  ~test_cluster();

  address get_address(const std::string& name) const;

  /// Starts the process of another node, or a bare name replica if
  /// `is_baseline`.
  void launch_node(const std::string& name, bool is_baseline = false);

  /// Starts `arguments[0]` from this program's directory, as the process
  /// `name`. Its output goes to `get_path(name)`.
  void start_program(const std::string& name,
                     std::vector<std::string> arguments);

  /// Waits for a process, and returns whether it exited with 0.
  bool wait_for_success(const std::string& name);

  std::filesystem::path get_path(const std::string& name) const {
    return std::filesystem::path{layout_[1]} / name;
  }

  /// Starts this process's node, and waits until it has joined.
  node& start_main_node(std::vector<supervisor_spec> trees = {});

  /// Waits until a node accepts children, and returns the actor that has the
  /// node's name.
  handle wait_for_node(const std::string& name);

  void send_signal(const std::string& name, int signal_number);

  /// The main function of a process that `launch_node` has started.
  static void serve(caf::actor_system& system,
                    const std::vector<std::string>& arguments,
                    bool is_baseline);

private:
  void spawn_process(const std::string& name,
                     const std::filesystem::path& program,
                     std::vector<std::string> arguments,
                     const std::filesystem::path& log);

  caf::actor_system& system_;
  /// The host, the directory, the voter count, and then the node names.
  std::vector<std::string> layout_;
  std::map<std::string, test::child_process> processes_;
  std::shared_ptr<std::optional<node>> main_;
};

/// Starts a replica for the baseline of the workload `register`.
void serve_bare_replica(caf::actor_system& system, const address& main);

/// Returns whether the names 0 to `size` - 1 all resolve.
bool are_all_resolved(const control& names, size_t size);

/// Polls until `condition` holds, and throws after two minutes.
void wait_until(std::string_view description,
                const std::function<bool()>& condition);

} // namespace swactor::bench
