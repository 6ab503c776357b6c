"""Runs swactor-bench and Erlang/OTP alternately, and updates docs/performance.md.

Requires erl and erlc on PATH or in $ERLANG_BIN, such as conda-forge's erlang.
"""

import argparse
import re
import sys
from pathlib import Path

from . import report
from .measurements import (
    ADDITIONAL_WORKLOADS,
    COMPARISONS,
    GROWTH_SIZES,
    GROWTH_WORKLOADS,
    SAMPLES_PER_RUN,
    WORKLOADS_WITHOUT_BASELINE,
    Measurements,
)

OTP_COMMAND = ["benchmarks/otp/run"]
PAGE = Path("docs/performance.md")


def sample_all_systems(
    measurements: Measurements, programs: dict[str, str], workload: str, size: int
) -> None:
    measurements.take_sample("otp", OTP_COMMAND, workload, size)
    for system, program in programs.items():
        measurements.take_sample(system, [program], workload, size)
        if workload not in WORKLOADS_WITHOUT_BASELINE:
            measurements.take_sample(
                f"{system} baseline", [program, "--baseline"], workload, size
            )


def measure_all(
    programs: dict[str, str], runs: int, wide_runs: int, max_runs: int
) -> Measurements:
    """Samples each workload at most `max_runs` times for each system and size."""
    measurements = Measurements()
    for run_index in range(min(runs, max_runs)):
        for workload, size in dict.fromkeys(
            (comparison.workload, comparison.size) for comparison in COMPARISONS
        ):
            sample_count = SAMPLES_PER_RUN.get(workload, 1)
            for _ in range(min(sample_count, max_runs - run_index * sample_count)):
                sample_all_systems(measurements, programs, workload, size)
        for workload in GROWTH_WORKLOADS:
            for size in GROWTH_SIZES:
                measurements.take_sample("growth", [programs["new"]], workload, size)
    for _ in range(min(wide_runs, max_runs)):
        for workload, size in ADDITIONAL_WORKLOADS:
            measurements.take_sample("new", [programs["new"]], workload, size)
    return measurements


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("new", help="the path of a swactor-bench built on CAF 1.2.0")
    parser.add_argument("old", help="the path of one built on CAF 0.17.6")
    parser.add_argument(
        "--runs",
        type=int,
        default=9,
        help="runs of each workload that is compared with OTP",
    )
    parser.add_argument(
        "--wide-runs", type=int, default=3, help="runs of each other workload"
    )
    parser.add_argument(
        "--max-runs",
        type=int,
        default=sys.maxsize,
        help="caps the runs of every workload, including the short ones that are "
        "repeated within each of --runs",
    )
    args = parser.parse_args()
    if (run_count := min(args.runs, args.wide_runs, args.max_runs)) < 1:
        parser.error(f"a run count must be at least 1, got {run_count}")
    measurements = measure_all(
        {"new": args.new, "old": args.old}, args.runs, args.wide_runs, args.max_runs
    )
    tables = {
        "new": report.format_otp_comparison(measurements, "new"),
        "old": report.format_otp_comparison(measurements, "old"),
        "growth": report.format_growth_table(measurements),
        "wide": report.format_additional_table(measurements),
    }
    print(*tables.values(), report.format_elapsed_table(measurements), sep="\n")
    PAGE.write_text(
        re.sub(
            r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)",
            lambda match: f"{match[1]}\n{tables[match[2]]}\n{match[3]}",
            PAGE.read_text(encoding="utf-8"),
            flags=re.DOTALL,
        ),
        encoding="utf-8",
    )
    PAGE.with_suffix(".svg").write_text(
        report.format_chart(measurements), encoding="utf-8"
    )


main()
