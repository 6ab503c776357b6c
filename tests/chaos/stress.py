"""Checks that load alone causes no failover."""

import os
import time
from itertools import permutations

from tests.support.processes import ProcessTable

from .checker import History, check_journal
from .cluster import Cluster, Setup, format_child_table, format_journal_table
from .faults import RECOVERY_TIMEOUT
from .measurements import format_percentiles, get_idle_seconds

CORE_COUNT = os.cpu_count() or 1
# Twice CAF's worker count, so that a free worker always finds a runnable sleeper.
SLEEPER_COUNT = 2 * max(CORE_COUNT, 4)


def run(setup: Setup, seconds: float, nice: int) -> list[str]:
    with Cluster(setup, 0, 3, "busy-node") as cluster:
        cluster.launch(make_child_tables(cluster))
        cluster.wait_until_healthy(RECOVERY_TIMEOUT)
        (cluster.directory / "busy").touch()
        busy_loop = ["nice", f"-n{nice}", "sh", "-c", "while :; do :; done"]
        busy_processes = ProcessTable()
        for index in range(CORE_COUNT):
            busy_processes.start(f"busy-{index}", *busy_loop)
        violations = monitor_cluster(cluster, seconds)
        busy_processes.kill_all()
        return violations


def make_child_tables(cluster: Cluster) -> list[str]:
    """Every node has a journal, sleepers, a sink, and a pump to each other sink."""
    constraints = {node: f'requires = "host == {node}"' for node in cluster.nodes}
    sleeper_args = (
        f'args = {{ trigger = "busy", sleep = "{2 * cluster.setup.lease}s" }}'
    )
    result = []
    for node in cluster.nodes:
        result.append(
            format_journal_table(f"journal-{node}", "50ms", constraints[node])
        )
        result.append(format_child_table(f"sink-{node}", "sink", constraints[node]))
        for i in range(SLEEPER_COUNT):
            result.append(
                format_child_table(
                    f"sleeper-{node}-{i}", "sleeper", sleeper_args, constraints[node]
                )
            )
    for node, other in permutations(cluster.nodes, 2):
        pump_args = f'args = {{ trigger = "busy", to = "sink-{other}" }}'
        result.append(
            format_child_table(
                f"pump-{node}-{other}", "pump", pump_args, constraints[node]
            )
        )
    return result


def monitor_cluster(cluster: Cluster, seconds: float) -> list[str]:
    """Reports any failover or warning, and a load that was too low."""
    log_offsets = {
        node: len(cluster.get_log_path(node).read_text()) for node in cluster.nodes
    }
    leader = cluster.get_leader()
    start_time, idle_before = time.monotonic(), get_idle_seconds()
    loads = []
    while time.monotonic() < start_time + seconds:
        time.sleep(1)
        cluster.check_processes()
        loads.append(os.getloadavg()[0])
    elapsed = time.monotonic() - start_time
    utilization = 1 - (get_idle_seconds() - idle_before) / elapsed / CORE_COUNT
    journal = cluster.read_journal()
    blocked_time = min(
        instances[0].max_line_interval for instances in journal.instances.values()
    )
    replies = [
        cluster.run_ctl(node, "call", f"sink-{node}", "bytes") for node in cluster.nodes
    ]
    rate = min(int(reply["reply"]) for reply in replies) / elapsed / 1e6
    minimum, median, _, _, maximum = format_percentiles(loads)
    print(f"{elapsed:.0f} s with the cores {utilization:.1%} busy")
    print(f"load average: min {minimum} median {median} max {maximum}")
    print(f"on each node, an actor waited {blocked_time:.1f} s or more for a worker")
    print(f"each node received {rate:.1f} MB/s or more")

    violations = check_journal(journal, History(), recovery_bound=0)
    if (current_leader := cluster.get_leader()) != leader:
        violations.append(f"the leader changed from {leader} to {current_leader}")
    for node in cluster.nodes:
        lines = cluster.get_log_path(node).read_text()[log_offsets[node] :].splitlines()
        violations += [line for line in lines if " info " not in line]
    if utilization < 0.95 or blocked_time < cluster.setup.lease or rate < 10:
        violations.append(
            f"the load was too low: cores {utilization:.1%} busy, actors blocked for "
            f"{blocked_time:.1f} s, {rate:.1f} MB/s received"
        )
    return violations
