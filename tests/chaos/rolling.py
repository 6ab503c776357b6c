"""Drains and restarts every node in turn, and times the children's moves."""

import itertools
import statistics
import time

from .cluster import Cluster, Setup, format_journal_table
from .faults import RECOVERY_TIMEOUT
from .measurements import format_load_average, format_table


def run(
    setup: Setup, child_count: int, round_count: int, max_move_time: float
) -> list[str]:
    violations = []
    exit_times: list[float] = []
    with Cluster(setup, 0, 5) as cluster:
        cluster.launch(
            [format_journal_table(f"c{i}", "1d") for i in range(child_count)]
        )
        cluster.wait_until_healthy(RECOVERY_TIMEOUT)
        for node in cluster.nodes * round_count:
            cluster.execute_command(
                "drain", drained_node := cluster.nodes[len(exit_times) * 2 % 5]
            )
            cluster.execute_command("undrain", drained_node)
            start_time = time.monotonic()
            if exit_code := cluster.processes.terminate(node, RECOVERY_TIMEOUT):
                violations.append(f"{node} exited with {exit_code}")
            exit_times.append(time.monotonic() - start_time)
            cluster.start(node)
            cluster.wait_until_healthy(RECOVERY_TIMEOUT)
        gaps = []
        for instances in cluster.read_journal().instances.values():
            for old, new in itertools.pairwise(instances):
                gaps.append(gap := new.start_time - old.last_time)
                if not old.has_stopped or not 0 < gap <= max_move_time:
                    violations.append(f"{new} started {gap:.3f} s after {old}")
    rows = [
        [title, f"{len(times)}", f"{statistics.median(times):.3f}", f"{max(times):.3f}"]
        for title, times in [("stop to start", gaps), ("SIGTERM to exit", exit_times)]
    ]
    print(
        format_table(["seconds", "count", "median", "max"], rows),
        format_load_average(),
        sep="\n",
    )
    return violations
