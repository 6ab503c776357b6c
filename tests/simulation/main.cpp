#include "simulation/engine/random_scenario.hpp"
#include "util/strings.hpp"

#include <iostream>
#include <print>

using namespace swactor;

namespace {

constexpr std::string_view usage =
  "Usage: swactor-sim --seeds FIRST[..LAST] [--trace]\n\n"
  "Runs one simulated cluster for each seed, and lists the seeds that violate\n"
  "an invariant. --trace prints the events of each run.\n";

constexpr uint64_t seeds_between_reports = 20'000;

int run_seeds(uint64_t first_seed, uint64_t last_seed, bool is_traced) {
  sim::event_count_map counts;
  uint64_t failure_count = 0;
  for (auto seed = first_seed;; ++seed) {
    try {
      sim::run_seed(seed, counts, is_traced ? &std::cout : nullptr);
    } catch (const std::exception& error) {
      ++failure_count;
      std::cout << "seed " << seed << ": " << error.what() << std::endl;
    }
    if (seed == last_seed)
      break;
    if (seed % seeds_between_reports == 0)
      std::cout << "at seed " << seed << ", " << failure_count << " failed"
                << std::endl;
  }
  if (!is_traced)
    for (const auto& [description, count] : counts)
      std::println(std::cout, "{:10} {}", count, description);
  std::cout << failure_count << " of " << last_seed - first_seed + 1
            << " seeds failed\n";
  return failure_count == 0 ? 0 : 1;
}

} // namespace

int main(int argc, char** argv) {
  std::vector<std::string_view> arguments{argv + 1, argv + argc};
  bool is_traced = std::erase(arguments, "--trace") > 0;
  if (arguments.size() == 2 && arguments[0] == "--seeds") {
    auto separator = arguments[1].find("..");
    auto first_seed =
      util::parse_number<uint64_t>(arguments[1].substr(0, separator));
    auto last_seed =
      separator == std::string_view::npos
        ? first_seed
        : util::parse_number<uint64_t>(arguments[1].substr(separator + 2));
    if (first_seed && last_seed && *first_seed <= *last_seed)
      return run_seeds(*first_seed, *last_seed, is_traced);
  }
  bool is_help_requested =
    arguments.size() == 1 && (arguments[0] == "--help" || arguments[0] == "-h");
  (is_help_requested ? std::cout : std::cerr) << usage;
  return is_help_requested ? 0 : 2;
}
