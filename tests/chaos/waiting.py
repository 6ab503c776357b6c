"""The error type of the chaos tests, and polling with a timeout."""

import time
from collections.abc import Callable


class ChaosError(Exception):
    """The cluster or the test setup did not behave as expected."""


def wait_until(
    find_problem: Callable[[], str], timeout: float, poll_interval: float = 0.2
) -> None:
    """Polls until `find_problem` returns an empty string.

    Raises ChaosError with the last problem after `timeout` seconds.
    """
    deadline = time.monotonic() + timeout
    while problem := find_problem():
        if time.monotonic() > deadline:
            raise ChaosError(f"timed out after {timeout:g} s: {problem}")
        time.sleep(poll_interval)
