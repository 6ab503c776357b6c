"""Injects seeded faults into five-node clusters, and reports the failover times."""

import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product

from .checker import Fault, History, check_journal, get_failover_time
from .cluster import Cluster, Setup, format_child_table, format_journal_table
from .faults import LOAD_CHILDREN, RECOVERY_TIMEOUT, ROLES, run_fault_round
from .measurements import format_percentiles, format_table
from .waiting import ChaosError

NODE_COUNT = 5
CHILD_COUNT = 10
# Stop lines reveal overlaps. A shorter interval would keep CAF's workers polling.
TICK_INTERVAL = "500ms"


@dataclass
class ClusterResult:
    failover_times: list[tuple[Fault, float | None]]
    violations: list[str]


def run(
    setup: Setup,
    kinds: list[str],
    fault_count: int,
    cluster_count: int,
    seed: int,
    recovery_bound: float,
) -> list[str]:
    # Cycles through all combinations, so that a short run has each kind and role.
    combinations = list(product(kinds, ROLES))
    plan = [combinations[i % len(combinations)] for i in range(fault_count)]
    random.Random(seed).shuffle(plan)

    def run_cluster(cluster_index: int) -> ClusterResult:
        rng = random.Random(f"{seed}/{cluster_index}")
        with Cluster(setup, cluster_index, NODE_COUNT, "busy-node") as cluster:
            return execute_plan(
                cluster, plan[cluster_index::cluster_count], rng, recovery_bound
            )

    with ThreadPoolExecutor(cluster_count) as pool:
        results = list(pool.map(run_cluster, range(cluster_count)))
    print_report([entry for result in results for entry in result.failover_times])
    return [violation for result in results for violation in result.violations]


def execute_plan(
    cluster: Cluster,
    plan: list[tuple[str, str]],
    rng: random.Random,
    recovery_bound: float,
) -> ClusterResult:
    name = cluster.directory.name
    history = History()
    violations = []
    try:
        journals = [
            format_journal_table(f"c{i}", TICK_INTERVAL) for i in range(CHILD_COUNT)
        ]
        cluster.launch(
            journals, [format_child_table(name, name) for name in LOAD_CHILDREN]
        )
        cluster.wait_until_healthy(RECOVERY_TIMEOUT)
        for kind, role in plan:
            spread_children(cluster, history)
            # Randomizes the phase of the fault relative to lease renewals.
            time.sleep(rng.uniform(0.2, 0.6) * cluster.setup.lease)
            fault = run_fault_round(cluster, kind, role, rng, history)
            seconds = get_failover_time(cluster.read_journal(), fault)
            print(
                f"{name}: {fault}:", f"{seconds:.3f} s" if seconds else "no child moved"
            )
    except ChaosError as error:
        print(f"{name}: aborted: {error}")
        violations.append(str(error))
    journal = cluster.read_journal()
    violations += check_journal(journal, history, recovery_bound)
    return ClusterResult(
        [(fault, get_failover_time(journal, fault)) for fault in history.faults],
        [f"{name}: {violation}" for violation in violations],
    )


def spread_children(cluster: Cluster, history: History) -> None:
    """Moves children until each node has one. The cluster never rebalances them."""
    for _ in range(CHILD_COUNT):
        children_by_node: dict[str, list[str]] = {node: [] for node in cluster.nodes}
        for owner in cluster.read_journal().get_owners(time.monotonic()):
            children_by_node[owner.node].append(owner.child)
        if all(children_by_node.values()):
            return
        child = max(children_by_node.values(), key=len)[0]
        start_time = time.monotonic()
        cluster.execute_command("remove", child)
        arguments = [
            "--type=journal",
            "--arg=path=journal",
            f"--arg=every={TICK_INTERVAL}",
        ]
        cluster.execute_command("add", "app", child, *arguments)
        cluster.wait_until_healthy(RECOVERY_TIMEOUT)
        history.moves.append((child, start_time, time.monotonic()))
    raise ChaosError("added children are not placed on the node without children")


def print_report(failover_times: list[tuple[Fault, float | None]]) -> None:
    groups = defaultdict(list)
    for fault, seconds in sorted(
        failover_times, key=lambda entry: (entry[0].kind, entry[0].role)
    ):
        groups[fault.kind, fault.role].append((fault, seconds))
    rows = []
    for (kind, role), group in [*groups.items(), (("all", "both"), failover_times)]:
        moved = [seconds for _, seconds in group if seconds is not None]
        rows.append(
            [kind, role, f"{len(group)}", f"{len(moved)}", *format_percentiles(moved)]
        )
    statistic_names = ["min", "median", "p90", "p99", "max"]
    print(
        format_table(["fault", "role", "faults", "failovers", *statistic_names], rows)
    )
    loads = format_percentiles([fault.load_average for fault, _ in failover_times])
    print(
        "load average:",
        *(
            f"{name} {value}"
            for name, value in zip(statistic_names, loads, strict=True)
        ),
    )
