#include "workload.hpp"

#include "util/error.hpp"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>

namespace swactor::bench {

double get_percentile(std::vector<double> samples, size_t percent) {
  std::ranges::sort(samples);
  return samples.at((samples.size() - 1) * percent / 100);
}

double get_resident_bytes() {
  double pages = 0;
  std::ifstream{"/proc/self/statm"} >> pages >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

double get_cpu_ms() {
  return 1e3 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
}

void expect(bool condition, std::string_view description) {
  if (!condition)
    throw util::error_exception{
      errc::child_failed, "the workload failed: expected {}", description};
}

} // namespace swactor::bench
