"""Checks a journal against the injected faults, without querying any node."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, pairwise

from .journal import Instance, Journal


@dataclass
class Fault:
    kind: str
    role: str
    targets: list[str]
    """The affected nodes. At most one of them may lose its children."""
    requires_failover: bool
    """Whether the children must move. Otherwise a move is optional."""
    start_time: float
    heal_time: float = float("inf")
    recovery_time: float = float("inf")
    load_average: float = 0
    forbids_failover: bool = False
    """Whether no child may move."""
    detection_time: float = 0
    """Seconds allowed for detection, in addition to the recovery bound."""

    def __str__(self) -> str:
        targets = "-".join(self.targets)
        return f"{self.kind} of {self.role} {targets} at {self.start_time:.3f}"


@dataclass
class History:
    """The faults and the manual moves that a test applied to a cluster."""

    faults: list[Fault] = field(default_factory=list)
    moves: list[tuple[str, float, float]] = field(default_factory=list)
    """The child, start time and end time of each remove-and-add."""


def check_journal(
    journal: Journal, history: History, recovery_bound: float
) -> list[str]:
    """Returns one message for each violated guarantee.

    `recovery_bound` limits the seconds from a fault to its last successor's start.
    """
    if not journal.instances:
        return ["empty: no child has ever started"]
    return [
        *find_overlaps(journal),
        *find_stale_tokens(journal),
        *find_late_recoveries(journal, history, recovery_bound),
        *find_unexpected_restarts(journal, history),
        *find_double_evictions(journal, history),
    ]


def get_lost_instances(
    journal: Journal, fault: Fault
) -> list[tuple[Instance, Instance | None]]:
    """Returns the instances that a fault ended, each with its successor."""
    result: list[tuple[Instance, Instance | None]] = []
    for old in journal.get_owners(fault.start_time):
        if old.node not in fault.targets:
            continue
        new = journal.get_successor(old)
        if new and new.start_time < fault.recovery_time:
            result.append((old, new))
        elif fault.requires_failover or (
            old.has_stopped and old.last_time < fault.recovery_time
        ):
            result.append((old, None))
    return result


def get_failover_time(journal: Journal, fault: Fault) -> float | None:
    """Returns the time to the last successor's start, if any child moved."""
    starts = [new.start_time for _, new in get_lost_instances(journal, fault) if new]
    return max(starts) - fault.start_time if starts else None


def find_overlaps(journal: Journal) -> Iterator[str]:
    for instances in journal.instances.values():
        for old, new in combinations(instances, 2):
            if (overlap := old.last_time - new.start_time) >= 0:
                yield f"overlap: {old} ran {overlap:.3f} s into {new}"


def find_stale_tokens(journal: Journal) -> Iterator[str]:
    for instances in journal.instances.values():
        for old, new in pairwise(instances):
            if new.token <= old.token:
                yield f"token: {new} follows {old}"


def find_late_recoveries(
    journal: Journal, history: History, recovery_bound: float
) -> Iterator[str]:
    for fault in history.faults:
        lost = get_lost_instances(journal, fault)
        if fault.requires_failover and not lost:
            yield f"vacuous: the {fault} affected no child"
        if unreplaced := [old for old, new in lost if new is None]:
            yield f"lost: {unreplaced[0]} has no successor after the {fault}"
        seconds = get_failover_time(journal, fault) or 0
        if seconds > recovery_bound + fault.detection_time:
            load = fault.load_average
            yield f"late: the {fault} took {seconds:.3f} s, at load {load:.1f}"


def find_unexpected_restarts(journal: Journal, history: History) -> Iterator[str]:
    for child, instances in journal.instances.items():
        for old, new in pairwise(instances):
            is_caused_by_fault = any(
                old.node in fault.targets
                and fault.start_time < new.start_time < fault.recovery_time
                for fault in history.faults
                if not fault.forbids_failover
            )
            is_manual_move = any(
                name == child and start_time < new.start_time < end_time
                for name, start_time, end_time in history.moves
            )
            if not is_caused_by_fault and not is_manual_move:
                yield f"healthy: {old} was replaced at {new.start_time:.3f}"


def find_double_evictions(journal: Journal, history: History) -> Iterator[str]:
    for fault in history.faults:
        if len({old.node for old, _ in get_lost_instances(journal, fault)}) > 1:
            yield f"evictions: both ends lost their children in the {fault}"
