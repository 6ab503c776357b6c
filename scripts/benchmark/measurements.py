"""The workloads of the benchmark, and the collection of samples."""

import json
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from typing import NamedTuple


class Comparison(NamedTuple):
    """A metric of a workload that is measured on both OTP and the library."""

    workload: str
    size: int
    metric: str

    def __str__(self) -> str:
        return f"{self.workload} {self.size:,} {self.metric}"


COMPARISONS = [
    Comparison("restart", 20_000, "p50_us"),
    Comparison("group", 1_000, "p50_ms"),
    Comparison("storm", 10_000, "total_ms"),
    Comparison("dynamic_storm", 10_000, "total_ms"),
    Comparison("static", 100_000, "start_ms"),
    Comparison("static", 100_000, "stop_ms"),
    Comparison("static", 100_000, "bytes_per_child"),
    Comparison("dynamic", 100_000, "start_ms"),
    Comparison("dynamic", 100_000, "stop_ms"),
    Comparison("dynamic", 100_000, "bytes_per_child"),
    Comparison("register", 10_000, "total_ms"),
    Comparison("register", 10_000, "lookup_ns"),
    Comparison("failover", 1, "total_ms"),
    Comparison("failover", 1_000, "total_ms"),
    Comparison("failover", 10_000, "total_ms"),
]

WORKLOADS_WITHOUT_BASELINE = {"failover"}

# Samples per run. These workloads are short, and CAF's work stealing makes their
# results vary by a third.
SAMPLES_PER_RUN = {"group": 5, "storm": 5, "dynamic_storm": 5, "dynamic": 5}

# These workloads run at two sizes, to show how their totals scale.
GROWTH_WORKLOADS = ("static", "dynamic")
GROWTH_SIZES = (100_000, 1_000_000)

ADDITIONAL_WORKLOADS = [
    ("ref", 200_000),
    ("remote_ref", 8_000),
    ("rest", 1_000),
    ("deep", 999),
    ("wide", 10_000),
    ("tasks", 1_000),
    ("health", 10_000),
    ("observers", 20_000),
    ("subscribers", 20_000),
    ("endurance", 1_000_000),
    ("idle", 10_000),
    ("status", 100_000),
    ("config", 10_000),
    ("node", 1),
    ("node", 10_000),
    ("cluster_add", 10_000),
    ("failover_exclusive", 10_000),
    ("adopt", 100_000),
    ("placement", 10_000),
    ("operate", 10_000),
    ("programs", 1),
    ("programs", 10_000),
    ("programs", 100_000),
]


def warm_memory(size: int) -> None:
    """Touches and frees as much memory as any system needs for `size` children.

    A virtual machine may return idle memory to its host, and then takes ten
    times as long to touch it again.
    """
    _ = b"x" * min(size * 5_000, 3 << 30)


class Measurements:
    """The samples of each system, by workload, size and metric."""

    def __init__(self) -> None:
        self.samples: dict[tuple[str, str, int, str], list[float]] = defaultdict(list)
        self.elapsed_seconds: dict[tuple[str, int], float] = defaultdict(float)
        """The wall time of all samples, by workload and size."""

    def take_sample(
        self, system: str, command: list[str], workload: str, size: int
    ) -> None:
        """Runs one workload once, in a new process."""
        print(f"{system}: {workload} {size}", file=sys.stderr)
        start_time = time.monotonic()
        warm_memory(size)
        result = subprocess.run(
            [*command, workload, str(size)],
            check=True,
            stdout=subprocess.PIPE,
            text=True,
            timeout=600,
        )
        elapsed = time.monotonic() - start_time
        self.elapsed_seconds[workload, size] += elapsed
        print(f"  took {elapsed:.1f} s", file=sys.stderr)
        for line in result.stdout.splitlines():
            sample = json.loads(line)
            print(f"  {sample['metric']} {sample['value']}", file=sys.stderr)
            self.samples[system, workload, size, sample["metric"]].append(
                sample["value"]
            )

    def get_median(self, system: str, workload: str, size: int, metric: str) -> float:
        return statistics.median(self.samples[system, workload, size, metric])

    def get_comparison_median(self, system: str, comparison: Comparison) -> float:
        return self.get_median(
            system, comparison.workload, comparison.size, comparison.metric
        )

    def get_baseline(self, system: str, comparison: Comparison) -> float | None:
        key = (
            f"{system} baseline",
            comparison.workload,
            comparison.size,
            comparison.metric,
        )
        return self.get_median(*key) if key in self.samples else None

    def get_metrics(self, system: str, workload: str, size: int) -> list[str]:
        return [key[3] for key in self.samples if key[:3] == (system, workload, size)]
