// Measures swactor-node and swactorctl end to end, with a large config file.

#include "test_cluster.hpp"

#include <csignal>
#include <format>
#include <fstream>

namespace swactor::bench {

namespace {

void write_config(const test_cluster& cluster, size_t size,
                  std::string_view shutdown) {
  std::ofstream file{cluster.get_path("node.toml")};
  file << "[node]\nname = 'main'\ndata_dir = 'data'\nlisten = '"
       << to_string(cluster.get_address("main"))
       << "'\n[[supervisor]]\nname = 'app'\n";
  for (size_t i = 0; i < size; ++i)
    file << "[[supervisor.child]]\nname = 'c" << i
         << "'\ntype = 'echo'\nshutdown = '" << shutdown << "'\n";
}

size_t count_occurrences(const std::filesystem::path& file,
                         std::string_view needle) {
  std::ifstream stream{file};
  std::string text{std::istreambuf_iterator<char>{stream}, {}};
  size_t match_count = 0;
  for (auto offset = text.find(needle); offset != std::string::npos;
       offset = text.find(needle, offset + 1))
    ++match_count;
  return match_count;
}

/// Reads only the tail of `log`, so that polling takes little CPU from the
/// node.
bool is_in_log_tail(const std::filesystem::path& log, std::string_view needle) {
  std::ifstream stream{log, std::ios::ate};
  stream.seekg(-std::min<std::streamoff>(stream.tellg(), 200), std::ios::end);
  return std::string{std::istreambuf_iterator<char>{stream}, {}}.contains(
    needle);
}

results run_programs(caf::actor_system& system, size_t size) {
  test_cluster cluster{system, {"main"}, 0};
  auto config = cluster.get_path("node.toml").string();
  auto run_ctl = [&](std::vector<std::string> arguments) {
    arguments.insert(
      arguments.begin(),
      {"swactorctl", "--connect", to_string(cluster.get_address("main"))});
    cluster.start_program("ctl", std::move(arguments));
    return cluster.wait_for_success("ctl");
  };
  results measured;
  auto measure_step = [&](const std::string& metric, const auto& run_step) {
    stopwatch watch;
    expect(run_step(),
           std::format("the step that measures {} to succeed", metric));
    measured.push_back({metric, watch.get_elapsed_ms()});
  };
  auto last_child = std::format("c{}", size - 1);
  write_config(cluster, size, "1s");
  measure_step("check_ms", [&] {
    cluster.start_program("check",
                          {"swactor-node", "--check", "--config", config});
    return cluster.wait_for_success("check");
  });
  measure_step("start_ms", [&] {
    cluster.start_program("node", {"swactor-node", "--config", config});
    wait_until("the tree to start", [&] {
      return is_in_log_tail(cluster.get_path("node"), "'app' started");
    });
    return run_ctl({"whereis", last_child});
  });
  measure_step("call_ms",
               [&] { return run_ctl({"call", last_child, "hello"}); });
  measure_step("status_ms", [&] { return run_ctl({"status"}); });
  expect(count_occurrences(cluster.get_path("ctl"), "running") > size,
         "all children listed");
  measure_step("json_status_ms", [&] { return run_ctl({"--json", "status"}); });
  expect(count_occurrences(cluster.get_path("ctl"), "running") > size,
         "all children in JSON");
  write_config(cluster, size, "2s");
  measure_step("apply_ms", [&] {
    bool is_applied =
      run_ctl({"apply", config})
      && count_occurrences(cluster.get_path("ctl"), "restart") >= size;
    wait_until("all children to restart", [&] {
      return run_ctl({"status"})
             && count_occurrences(cluster.get_path("ctl"), "running") > size;
    });
    return is_applied;
  });
  measure_step("stop_ms", [&] {
    cluster.send_signal("node", SIGTERM);
    return cluster.wait_for_success("node");
  });
  return measured;
}

} // namespace

workload get_programs_workload() {
  return {"programs", "swactor-node and swactorctl, with a file of N children",
          run_programs};
}

} // namespace swactor::bench
