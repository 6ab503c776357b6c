#include "cli/command_line.hpp"
#include "test_cluster.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <caf/actor_system_config.hpp>

#include <format>
#include <print>

namespace swactor::bench {

namespace {

std::vector<workload> get_all_workloads() {
  std::vector<workload> workloads;
  for (const auto& group :
       {get_local_workloads(), get_additional_local_workloads(),
        get_cluster_workloads()})
    workloads.append_range(group);
  return workloads;
}

std::string format_synopsis() {
  std::string text =
    "Usage: swactor-bench [--baseline] WORKLOAD N\n\n"
    "Prints one JSON object for each metric. The workloads are:\n";
  for (const auto& entry : get_all_workloads())
    text += std::format("  {:20}{}\n", entry.name, entry.summary);
  return text;
}

/// Returns the workload and the size that `arguments` name. Throws
/// `error_exception` if they are invalid.
std::pair<workload, size_t>
parse_workload(const std::vector<std::string>& arguments, bool is_baseline) {
  auto size = arguments.size() == 2 ? util::parse_number<size_t>(arguments[1])
                                    : std::nullopt;
  if (!size || *size == 0)
    throw util::error_exception{
      errc::invalid_argument,
      "expected WORKLOAD and a size N above zero, got {}; see --help",
      quote(util::join(arguments))};
  std::vector<std::string_view> names;
  for (auto& entry : get_all_workloads()) {
    names.push_back(entry.name);
    if (entry.name != arguments[0])
      continue;
    if (is_baseline && !entry.run_baseline)
      throw util::error_exception{errc::invalid_argument,
                                  "workload {} has no baseline",
                                  quote(entry.name)};
    return {std::move(entry), *size};
  }
  throw util::error_exception{errc::invalid_argument, "unknown workload {}{}",
                              quote(arguments[0]),
                              util::format_suggestion(arguments[0], names)};
}

} // namespace

} // namespace swactor::bench

int main(int argc, char** argv) {
  using namespace swactor;
  using namespace swactor::cli;
  std::vector<std::string> arguments;
  bool is_baseline = false;
  bool is_peer = false;
  auto help = bench::format_synopsis();
  command_line parser{.program = "swactor-bench",
                      .synopsis = help,
                      .positional_arguments = &arguments};
  auto add_option = parser.visible_options.add_options();
  add_option("baseline", options::bool_switch(&is_baseline),
             "run the workload on bare CAF");
  add_option("serve", options::bool_switch(&is_peer),
             "run as a peer process of a workload (internal)");
  if (auto early_exit_code = parser.parse(argc, argv))
    return *early_exit_code;
  caf::actor_system_config config;
  init(config);
  caf::actor_system system{config};
  try {
    if (is_peer && arguments.size() > 4) {
      bench::test_cluster::serve(system, arguments, is_baseline);
      return exit_code::ok;
    }
    auto [selected, size] = bench::parse_workload(arguments, is_baseline);
    for (const auto& [metric, value] :
         (is_baseline ? selected.run_baseline : selected.run)(system, size))
      std::println(R"({{"system":"{}","workload":"{}","n":{},)"
                   R"("metric":"{}","value":{:.3f}}})",
                   is_baseline ? "baseline" : "swactor", selected.name, size,
                   metric, value);
  } catch (const util::error_exception& cause) {
    // A normal exit would wait for the remaining actors of a failed workload.
    std::_Exit(parser.fail(cause.get_error().code == errc::invalid_argument
                             ? exit_code::usage
                             : exit_code::failure,
                           cause.what()));
  }
}
