#pragma once

// Clusters of real `swactor-node` processes, which tests observe only through
// `swactorctl`, their logs and the file that `journal` children write.

#include "support/config_tables.hpp"
#include "support/journal.hpp"
#include "support/logged_process.hpp"
#include "support/temp_directory.hpp"

#include <nlohmann/json.hpp>

namespace swactor::test {

using json = nlohmann::json;

/// A fixture. A change to a setting applies to the nodes that start later.
class process_cluster {
public:
  process_cluster() = default;
  process_cluster(const process_cluster&) = delete;
  process_cluster& operator=(const process_cluster&) = delete;

  ~process_cluster() {
    for (auto& [id, node_process] : nodes_)
      check_no_sanitizer_report(node_process);
  }

  /// Without voters, a node is a single-node cluster.
  lines voters{"a"};
  std::string cluster_name = "test";
  std::string lease = "750ms";
  std::string trees = make_tree_table("app");
  temp_directory directory;

  const address& get_address(const std::string& id) {
    if (!addresses_.contains(id))
      addresses_[id] = allocate_address();
    return addresses_[id];
  }

  /// Writes a config. The ids `b` and `b.2` are two machines both named `b`.
  std::string write_config(const std::string& id, std::string_view keys = {}) {
    std::ofstream file{directory / (id + ".toml")};
    file << "[node]\nname = '" << id.substr(0, id.find('.')) << "'\nlisten = '"
         << to_string(get_address(id)) << "'\n"
         << keys << '\n';
    if (!voters.empty()) {
      file << "[cluster]\nname = '" << cluster_name << "'\nlease = '" << lease
           << "'\nvoters = [";
      for (const auto& voter : voters)
        file << '\'' << to_string(get_address(voter)) << "',";
      file << "]\n";
    }
    file << trees;
    return directory / (id + ".toml");
  }

  /// Starts a node with `keys` in its `[node]` table, without waiting.
  logged_process& launch(const std::string& id, std::string_view keys = {},
                         lines options = {}) {
    options.push_back("--config=" + write_config(id, keys));
    // The new process truncates the log of its predecessor.
    if (auto previous = nodes_.extract(id))
      check_no_sanitizer_report(previous.mapped());
    return nodes_.try_emplace(id, "swactor-node", options, directory / id)
      .first->second;
  }

  /// Starts nodes, and waits until each has joined.
  void start(const lines& ids, std::string_view keys = {}) {
    for (const auto& id : ids)
      launch(id, keys);
    for (const auto& id : ids)
      await_node(id, id.substr(0, id.find('.')), "up");
  }

  logged_process& get_process(const std::string& id) {
    return nodes_.at(id);
  }

  void kill_node(const std::string& id) {
    REQUIRE(get_process(id).stop_with_signal(SIGKILL) == 128 + SIGKILL);
  }

  process_result run_program(std::string_view program, lines arguments) const {
    logged_process child{program, std::move(arguments), directory / program};
    auto code = child.await_exit();
    check_no_sanitizer_report(child);
    return {code, child.get_stdout(), child.get_stderr()};
  }

  /// Runs `swactorctl` against a node, with `command` split at whitespace
  /// and followed by `extra_arguments`.
  process_result run_ctl(const std::string& id, const std::string& command,
                         lines extra_arguments = {}) {
    lines arguments{"--connect", to_string(get_address(id))};
    std::istringstream text{command};
    for (std::string argument; text >> argument;)
      arguments.push_back(argument);
    arguments.append_range(extra_arguments);
    return run_program("swactorctl", arguments);
  }

  /// Runs a command that must exit with `code`, and returns its JSON.
  json run_command(const std::string& id, const std::string& command,
                   int code = 0, lines extra_arguments = {}) {
    auto result = run_ctl(id, "--json " + command, std::move(extra_arguments));
    if (result.exit_code != code)
      fail(std::format("{} on {} exited with {}, expected {}: {}", command, id,
                       result.exit_code, code, result.stderr_text));
    return json::parse(result.stdout_text);
  }

  /// Runs a command that the cluster must refuse, and returns code and reason.
  std::string run_refused_command(const std::string& id,
                                  const std::string& command) {
    auto response = run_command(id, command, 1);
    return std::format("{}: {}", response.value("error", ""),
                       response.value("reason", ""));
  }

  /// Repeats a query until it succeeds and its response satisfies `predicate`.
  json await_query(const std::string& id, const std::string& query,
                   const std::function<bool(json&)>& predicate = {}) {
    process_result last_result;
    json response;
    if (!wait_until([&] {
          last_result = run_ctl(id, "--json " + query);
          response = json::parse(last_result.stdout_text, nullptr, false);
          return last_result.exit_code == 0
                 && (!predicate || predicate(response));
        }))
      fail(std::format("timed out on {} via {}; last output: {}{}", query, id,
                       last_result.stdout_text, last_result.stderr_text));
    return response;
  }

  /// Returns the entry called `name` in a list from `status`, or null.
  static json find_by_name(const json& list, const std::string& name) {
    for (const auto& entry : list)
      if (entry["name"] == name)
        return entry;
    return {};
  }

  /// Waits until the leader reports the node `name` in `state`.
  json await_node(const std::string& via, const std::string& name,
                  const std::string& state) {
    return await_query(via, "status", [&](json& response) {
      return response["problem"].is_null()
             && find_by_name(response["nodes"], name)["state"] == state;
    });
  }

  json await_child(const std::string& via, const std::string& name,
                   const std::string& state) {
    auto has_state = [&](json& response) {
      return find_by_name(response["children"], name)["state"] == state;
    };
    return find_by_name(await_query(via, "status", has_state)["children"],
                        name);
  }

  /// Waits until `name` resolves to a later instance than `before`.
  json await_owner(const std::string& via, const std::string& name,
                   const json& before = {{"token", 0}}) {
    return await_query(via, "whereis " + name, [&](json& response) {
      return response["token"] > before["token"];
    });
  }

  /// Waits until a node has links to `count` nodes, including itself. Only a
  /// node with no leader reports its own links.
  json await_links(const std::string& id, ptrdiff_t count) {
    return await_query(id, "status", [&](json& response) {
      return response["leader"].is_null()
             && std::ranges::count_if(response["nodes"], [](const json& entry) {
                  return entry["state"] == "up";
                }) == count;
    });
  }

  std::vector<journal_record> read_journal() const {
    return parse_journal(directory / "journal");
  }

  /// Returns the journal's starts and stops, each as `start db a`.
  lines get_history() const {
    lines result;
    for (const auto& record : read_journal())
      if (record.event != "tick")
        result.push_back(
          std::format("{} {} {}", record.event, record.child, record.node));
    return result;
  }

  void await_history(const std::string& line, ptrdiff_t count = 1) {
    if (!wait_until(
          [&] { return std::ranges::count(get_history(), line) >= count; }))
      fail(std::format("timed out waiting for {} of '{}' in the journal", count,
                       line));
  }

  /// Returns whether the journal has records, and no instances overlap.
  bool has_no_overlap() const {
    auto records = read_journal();
    return !records.empty() && are_instances_disjoint(records);
  }

private:
  static void check_no_sanitizer_report(const logged_process& program) {
    CHECK_THAT(program.get_stderr(),
               !contains("Sanitizer") && !contains("runtime error:"));
  }

  /// Fails the test with `message` and the logs of all nodes.
  void fail(std::string message) const {
    for (const auto& [id, node_process] : nodes_)
      message += std::format("\n-- {}\n{}", id, node_process.get_stderr());
    FAIL(message);
  }

  std::map<std::string, address> addresses_;
  std::map<std::string, logged_process> nodes_;
};

} // namespace swactor::test
