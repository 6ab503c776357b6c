"""The fault kinds, and one round of injecting a fault and healing it."""

import os
import random
import signal
import socket
import time
from collections.abc import Callable
from functools import partial

from .checker import Fault, History, get_lost_instances
from .cluster import PORT, Cluster
from .injectors import NODE_THREADS, StoppedThread
from .waiting import ChaosError, wait_until

KINDS = {
    "kill": "SIGKILL, then a restart",
    "freeze": "SIGSTOP until the lease timer kills the node, then a restart",
    "stall": "one of the node's threads is stopped",
    "isolate": "all packets to and from the node are dropped",
    "drop-inbound": "packets to the node are dropped",
    "drop-outbound": "packets from the node are dropped",
    "partial": "the node is partitioned from the voters; with etcd, from all nodes",
    "link": "the link between the node and a non-leader is down for three leases",
    "transient-partition": "the node is isolated for 0.2 to 1.2 leases",
    "log": "the node's log pipe is blocked for two leases",
    "log-isolate": "the node's log pipe is blocked, and the node is isolated",
    "burst": "the node sends 600,000 messages of 100 bytes to another node",
    "bulk": "the node sends one message of 200 MB over a link of 100 Mbit/s",
}
ETCD_KINDS = {
    "partition-from-etcd": "the node cannot reach etcd, but reaches its peers",
    "etcd-kill": "a member of etcd is killed, and restarted a lease later",
    "etcd-isolate": "a member of etcd is isolated for a lease",
}
# These faults must not cause the loss of a lease or of the leadership.
NO_FAILOVER_KINDS = ("log", "burst", "bulk")
ROLES = ("worker", "leader")

# The node-scoped children that generate the load.
LOAD_CHILDREN = ("sender", "sink")
# The count and the size of the messages.
LOADS = {"burst": (600_000, 100), "bulk": (1, 200_000_000)}
# In seconds. The bulk message alone takes 17 on an idle machine.
LOAD_TIMEOUT = 120

# In seconds. The checker applies tighter bounds to the recovery time.
RECOVERY_TIMEOUT = 60


def run_fault_round(
    cluster: Cluster, kind: str, role: str, rng: random.Random, history: History
) -> Fault:
    """Injects a fault, heals it after the failover, and waits for recovery."""
    targets_etcd = kind.startswith("etcd-")
    leader = cluster.etcd.get_leader() if targets_etcd else cluster.get_leader()
    peers = cluster.members if targets_etcd else cluster.nodes
    workers = [node for node in peers if node != leader]
    rng.shuffle(workers)
    targets = ([leader] if role == "leader" else []) + workers
    targets = targets[: 2 if kind in ("link", *LOADS) else 1]
    durations = {"link": 3.0, "transient-partition": rng.uniform(0.2, 1.2), "log": 2.0}
    duration_in_leases = (
        1.0 if targets_etcd else 0.0 if kind in LOADS else durations.get(kind)
    )
    fault = Fault(kind, role, targets, duration_in_leases is None, time.monotonic())
    fault.forbids_failover = kind in NO_FAILOVER_KINDS
    fault.detection_time = cluster.setup.lease if kind == "stall" else 0
    history.faults.append(fault)
    heal = apply_fault(cluster, fault, rng)
    if duration_in_leases is None:
        wait_until(partial(find_unreplaced_instance, cluster, fault), RECOVERY_TIMEOUT)
        # Heals the node sometimes before and sometimes after its peers close their
        # links.
        duration_in_leases = rng.random()
    time.sleep(duration_in_leases * cluster.setup.lease)
    fault.load_average = os.getloadavg()[0]
    fault.heal_time = time.monotonic()
    heal()
    if not fault.requires_failover:
        # The lease may still expire after the fault is healed.
        time.sleep(cluster.setup.lease)
    cluster.wait_until_healthy(RECOVERY_TIMEOUT)
    fault.recovery_time = time.monotonic()
    if fault.forbids_failover and cluster.get_leader() != leader:
        raise ChaosError(f"{leader} lost the leadership during the {fault}")
    return fault


def apply_fault(
    cluster: Cluster, fault: Fault, rng: random.Random
) -> Callable[[], None]:
    """Applies `fault`, and returns the function that heals it."""
    target = fault.targets[0]
    if fault.kind == "kill":
        cluster.processes.kill(target)
        return partial(cluster.start, target)
    if fault.kind == "freeze":
        cluster.processes[target].send_signal(signal.SIGSTOP)
        return partial(restart_killed_node, cluster, target)
    if fault.kind == "stall":
        return stall_thread(cluster, target, rng.choice(NODE_THREADS))
    if fault.kind in LOADS:
        send_load(cluster, fault)
        return lambda: None
    if fault.kind == "log":
        cluster.log_pipes[target].block()
        # The node logs that it has refused this connection.
        with socket.create_connection((cluster.network.hosts[target], PORT)) as client:
            client.sendall(b"not a handshake")
        return cluster.log_pipes[target].unblock
    if fault.kind == "etcd-kill":
        cluster.etcd.processes.kill(target)
        return partial(cluster.etcd.start, target)
    unreachable = {
        "partial": cluster.nodes if cluster.members else cluster.voters,
        "link": fault.targets,
        "partition-from-etcd": cluster.members,
    }.get(fault.kind, cluster.nodes + cluster.members)
    others = [peer for peer in unreachable if peer != target]
    inbound = [(other, target) for other in others if fault.kind != "drop-outbound"]
    outbound = [(target, other) for other in others if fault.kind != "drop-inbound"]
    if fault.kind == "log-isolate":
        cluster.log_pipes[target].block()
    cluster.network.drop_packets(inbound + outbound)

    def heal() -> None:
        cluster.network.heal()
        if fault.kind == "log-isolate":
            cluster.log_pipes[target].unblock()

    return heal


def restart_killed_node(cluster: Cluster, node: str) -> None:
    """Resumes a frozen node, which its lease timer must have killed by now."""
    process = cluster.processes[node]
    process.send_signal(signal.SIGCONT)
    wait_until(
        lambda: (
            "" if process.poll() else f"{node} is still running after its lease expired"
        ),
        5,
    )
    cluster.restart_if_fenced(node)


def stall_thread(
    cluster: Cluster, node: str, names: tuple[str, ...]
) -> Callable[[], None]:
    print(f"{cluster.directory.name}: stopping the thread {names[0]} of {node}")
    thread = StoppedThread(cluster.processes[node].pid, names)

    def heal() -> None:
        thread.resume()
        cluster.restart_if_fenced(node)

    return heal


def send_load(cluster: Cluster, fault: Fault) -> None:
    """Sends messages from the first target to the second, and waits for delivery."""
    source, target = fault.targets
    message_count, message_size = LOADS[fault.kind]

    def get_received_bytes() -> int:
        # A call first queries the leader, whose response may queue behind the load.
        arguments = ("call", f"sink@{target}", "bytes")
        return int(cluster.run_ctl(target, *arguments, timeout=LOAD_TIMEOUT)["reply"])

    expected = get_received_bytes() + message_count * message_size
    if fault.kind == "bulk":
        cluster.network.limit_rate(target, "100mbit")
    request = f"sink@{target} {message_count} {message_size}"
    cluster.run_ctl(source, "call", f"sender@{source}", request)

    def describe_missing_bytes() -> str:
        missing = expected - get_received_bytes()
        return f"{missing} bytes of the {fault} have not arrived" if missing else ""

    wait_until(describe_missing_bytes, LOAD_TIMEOUT, poll_interval=1)
    if fault.kind == "bulk":
        cluster.network.limit_rate(target, None)


def find_unreplaced_instance(cluster: Cluster, fault: Fault) -> str:
    may_exit = fault.targets if fault.kind in ("freeze", "stall") else []
    cluster.check_processes(may_exit)
    unreplaced = [
        old
        for old, new in get_lost_instances(cluster.read_journal(), fault)
        if new is None
    ]
    return f"{unreplaced[0]} has no successor after the {fault}" if unreplaced else ""
