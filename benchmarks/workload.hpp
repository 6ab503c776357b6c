#pragma once

#include "swactor/time.hpp"

#include <caf/fwd.hpp>

#include <functional>
#include <string>
#include <vector>

namespace swactor::bench {

struct measurement {
  std::string metric;
  double value;
};

using results = std::vector<measurement>;

/// A benchmark with a size parameter. It throws if any of its work is
/// incomplete.
struct workload {
  std::string_view name;
  std::string_view summary;
  std::function<results(caf::actor_system&, size_t size)> run;
  /// The same work on bare CAF. Empty if the workload has no baseline.
  std::function<results(caf::actor_system&, size_t size)> run_baseline{};
};

std::vector<workload> get_local_workloads();
std::vector<workload> get_additional_local_workloads();
std::vector<workload> get_cluster_workloads();
workload get_register_workload();
workload get_programs_workload();

class stopwatch {
public:
  double get_elapsed_ns() const {
    return static_cast<double>((boot_clock::now() - start_).count());
  }

  double get_elapsed_us() const {
    return get_elapsed_ns() / 1e3;
  }

  double get_elapsed_ms() const {
    return get_elapsed_ns() / 1e6;
  }

private:
  time_point start_ = boot_clock::now();
};

/// Returns the `percent`-th percentile of `samples`.
double get_percentile(std::vector<double> samples, size_t percent);

double get_resident_bytes();

/// Returns the processor time of all threads so far.
double get_cpu_ms();

/// Throws unless `condition` holds. `description` says what was expected.
void expect(bool condition, std::string_view description);

} // namespace swactor::bench
