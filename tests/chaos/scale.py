"""Measures failover in a large cluster, and the resource usage of idle nodes."""

import random
import statistics
import time

from .checker import History, check_journal, get_failover_time, get_lost_instances
from .cluster import Cluster, Setup, format_journal_table
from .faults import ROLES, run_fault_round
from .measurements import (
    format_load_average,
    format_table,
    get_cpu_seconds,
    get_resident_bytes,
)

# In seconds. Children start sequentially, and each start is sent to every node.
STARTUP_TIMEOUT = 600


def run(
    setup: Setup, node_count: int, child_count: int, recovery_bound: float
) -> list[str]:
    history = History()
    with Cluster(setup, 0, node_count) as cluster:
        start_time = time.monotonic()
        cluster.launch(
            [format_journal_table(f"c{i}", "1d") for i in range(child_count)]
        )
        cluster.wait_until_healthy(STARTUP_TIMEOUT, poll_interval=1)
        owners = cluster.read_journal().get_owners(time.monotonic())
        startup_time = max(owner.start_time for owner in owners) - start_time
        used_node_count = len({owner.node for owner in owners})
        print(
            f"{len(owners)} children ran on {used_node_count} nodes after",
            f"{startup_time:.2f} s, {format_load_average()}",
        )
        print(measure_resource_usage(cluster, 20))
        for role in ROLES:
            fault = run_fault_round(cluster, "kill", role, random.Random(1), history)
            journal = cluster.read_journal()
            moved_count = len(get_lost_instances(journal, fault))
            failover_time = get_failover_time(journal, fault) or 0
            rejoin_time = fault.recovery_time - fault.heal_time
            print(
                f"{fault}: {moved_count} children moved in {failover_time:.2f} s,",
                f"and the node rejoined {rejoin_time:.2f} s after its restart,",
                format_load_average(),
            )
        return check_journal(cluster.read_journal(), history, recovery_bound)


def run_idle(setup: Setup, node_count: int, seconds: float) -> list[str]:
    with Cluster(setup, 0, node_count) as cluster:
        cluster.launch([])
        cluster.wait_until_healthy(STARTUP_TIMEOUT, poll_interval=1)
        print(measure_resource_usage(cluster, seconds))
    return []


def measure_resource_usage(cluster: Cluster, seconds: float) -> str:
    """Waits for `seconds`, and returns a table of the nodes' resource usage."""
    leader = cluster.get_leader()
    pids = {node: process.pid for node, process in cluster.processes.items()}
    sent_before = cluster.network.get_sent_bytes()
    cpu_before = {node: get_cpu_seconds(pid) for node, pid in pids.items()}
    start_time = time.monotonic()
    time.sleep(seconds)
    cluster.check_processes()
    elapsed = time.monotonic() - start_time
    cpu = {node: get_cpu_seconds(pid) - cpu_before[node] for node, pid in pids.items()}
    sent = {
        node: byte_count - sent_before[node]
        for node, byte_count in cluster.network.get_sent_bytes().items()
    }

    def make_row(title: str, nodes: list[str]) -> list[str]:
        memory = statistics.mean(get_resident_bytes(pids[node]) for node in nodes)
        return [
            title,
            f"{statistics.mean(cpu[node] for node in nodes) / elapsed:.2%}",
            f"{memory / 1e6:.1f} MB",
            f"{statistics.mean(sent[node] for node in nodes) / elapsed / 1e3:.1f} kB/s",
        ]

    others = [node for node in cluster.nodes if node != leader]
    rows = [make_row("the leader", [leader]), make_row("mean of the others", others)]
    header = ["idle node", "of one core", "resident", "sent"]
    return (
        f"{format_table(header, rows)}\nover {elapsed:.0f} s, {format_load_average()}"
    )
