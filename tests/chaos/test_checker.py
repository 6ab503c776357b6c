"""Synthetic journals that make each check of the checker fail."""

import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

from .checker import Fault, History, check_journal, get_failover_time
from .journal import Journal
from .measurements import format_percentiles


def make_journal(*lines: str) -> Journal:
    """Parses `lines`, whose times are in seconds, after the starts of `a` and `b`."""
    journal = Journal()
    for line in ("1 start a n1 1", "1 start b n2 2", *lines):
        seconds, rest = line.split(maxsplit=1)
        journal.add_line(f"{round(float(seconds) * 1e9)} {rest}")
    return journal


def make_fault(kind: str, *targets: str) -> Fault:
    """Returns a fault that is injected at 10 s and healed at 20 s."""
    requires_failover = kind != "link"
    return Fault(
        kind,
        "worker",
        [*targets],
        requires_failover,
        start_time=10,
        heal_time=20,
        recovery_time=25,
    )


def get_failed_checks(history: History | Fault, *lines: str) -> list[str]:
    """Returns the names of the checks that fail."""
    if isinstance(history, Fault):
        history = History([history])
    violations = check_journal(make_journal(*lines), history, recovery_bound=5)
    return [violation.partition(":")[0] for violation in violations]


class CheckerTest(unittest.TestCase):
    def test_a_clean_failover_passes(self) -> None:
        lines = ["12.5 stop a n1 1", "13 start a n2 3", "14 tick b n2 2"]
        self.assertEqual(get_failed_checks(make_fault("isolate", "n1"), *lines), [])

    def test_a_failover_lasts_until_the_last_successor(self) -> None:
        journal = make_journal("2 start c n1 3", "13 start a n2 4", "14 start c n2 5")
        self.assertEqual(get_failover_time(journal, make_fault("kill", "n1")), 4)

    def test_a_stop_after_the_next_start_is_an_overlap(self) -> None:
        lines = ["13 start a n2 3", "13.001 stop a n1 1"]
        self.assertEqual(
            get_failed_checks(make_fault("isolate", "n1"), *lines), ["overlap"]
        )

    def test_a_freeze_does_not_permit_an_overlap(self) -> None:
        lines = ["13 start a n2 3", "20.001 tick a n1 1"]
        self.assertEqual(
            get_failed_checks(make_fault("freeze", "n1"), *lines), ["overlap"]
        )

    def test_a_fault_that_forbids_failover_moves_no_child(self) -> None:
        burst = replace(
            make_fault("burst", "n1"), requires_failover=False, forbids_failover=True
        )
        self.assertEqual(get_failed_checks(burst), [])
        self.assertEqual(get_failed_checks(burst, "13 start a n2 3"), ["healthy"])

    def test_a_token_must_increase(self) -> None:
        for token in (0, 1):
            line = f"13 start a n2 {token}"
            self.assertEqual(
                get_failed_checks(make_fault("kill", "n1"), line), ["token"]
            )

    def test_a_successor_must_start_within_the_bound(self) -> None:
        self.assertEqual(
            get_failed_checks(make_fault("kill", "n1"), "15.1 start a n2 3"), ["late"]
        )

    def test_a_successor_must_start(self) -> None:
        self.assertEqual(get_failed_checks(make_fault("kill", "n1")), ["lost"])
        self.assertEqual(
            get_failed_checks(make_fault("link", "n1", "n2"), "12 stop a n1 1"),
            ["lost"],
        )

    def test_a_healthy_node_keeps_its_children(self) -> None:
        lines = ["12 stop b n2 2", "13 start a n2 3", "13 start b n2 4"]
        self.assertEqual(
            get_failed_checks(make_fault("kill", "n1"), *lines), ["healthy"]
        )

    def test_only_a_manual_move_is_allowed_between_faults(self) -> None:
        lines = ["3 stop a n1 1", "4 start a n2 3"]
        self.assertEqual(get_failed_checks(History(moves=[("a", 2, 5)]), *lines), [])
        self.assertEqual(
            get_failed_checks(History(moves=[("b", 2, 5)]), *lines), ["healthy"]
        )

    def test_a_cut_link_evicts_at_most_one_end(self) -> None:
        link_fault = make_fault("link", "n1", "n2")
        self.assertEqual(get_failed_checks(link_fault), [])
        self.assertEqual(get_failed_checks(link_fault, "13 start a n3 3"), [])
        both = ["13 start a n3 3", "13 start b n3 4"]
        self.assertEqual(get_failed_checks(link_fault, *both), ["evictions"])

    def test_a_run_that_affects_no_child_fails(self) -> None:
        self.assertEqual(get_failed_checks(make_fault("kill", "n3")), ["vacuous"])
        self.assertIn("empty", check_journal(Journal(), History(), 5)[0])

    def test_a_partial_line_is_parsed_once_complete(self) -> None:
        journal = Journal()
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "journal")
            for text in ("1 start a n1 1", "1 start a n1 17\n"):
                path.write_text(text)
                journal.read(path)
        self.assertEqual([instance.token for instance in journal.instances["a"]], [17])

    def test_percentiles_are_by_nearest_rank(self) -> None:
        percentiles = format_percentiles([float(x) for x in range(200, 0, -1)])
        self.assertEqual(percentiles, ["1.00", "100.00", "180.00", "198.00", "200.00"])
