// The entry points for libFuzzer. scripts/fuzz builds and runs this program.

#include "fuzz/targets.hpp"
#include "util/error.hpp"

#include <format>
#include <fstream>
#include <iostream>

namespace {

const swactor::fuzz::target* selected_target = nullptr;

} // namespace

/// Selects the target that SWACTOR_FUZZ names, and writes its seeds to the
/// directory in the last argument. Lists the targets if SWACTOR_FUZZ is unset.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const char* name = std::getenv("SWACTOR_FUZZ");
  for (const auto& candidate : swactor::fuzz::get_targets()) {
    if (name == nullptr)
      std::cout << candidate.name << '\n';
    else if (candidate.name == name)
      selected_target = &candidate;
  }
  if (selected_target == nullptr)
    std::exit(name == nullptr ? 0 : 2);
  for (size_t i = 0; i < selected_target->seeds.size(); ++i)
    std::ofstream{std::format("{}/seed-{}", (*argv)[*argc - 1], i)}
      << selected_target->seeds[i];
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) try {
  selected_target->run({data, size});
  return 0;
} catch (const swactor::util::error_exception&) {
  return 0;
}
