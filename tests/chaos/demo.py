"""Runs scripts/demo on the sandbox's loopback interface."""

import os
import signal
import socket
import subprocess
from pathlib import Path

from . import network
from .cluster import Setup

SCRIPT = Path(__file__).parents[2] / "scripts/demo"


def run(setup: Setup) -> list[str]:
    network.run_process("ip", "link", "set", "lo", "up")
    violations = run_demo(setup, 0, "4. Kill the leader")
    violations += run_demo(setup, 130, "2. Kill gpu-", should_interrupt=True)
    with socket.create_server(("127.0.0.1", 4202)):
        violations += run_demo(setup, 1, "port 4202 is in use")
    return violations


def run_demo(
    setup: Setup, expected_code: int, expected_text: str, should_interrupt: bool = False
) -> list[str]:
    """Checks the exit code and the output. May send SIGINT at `expected_text`."""
    environment = {
        "SWACTOR_PROGRAMS": f"{setup.program_directory}",
        "TMPDIR": f"{setup.directory}",
    }
    has_seen_text = False
    with subprocess.Popen(
        [SCRIPT],
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    ) as demo:
        for line in demo.stdout or []:
            print(line, end="")
            if expected_text in line:
                has_seen_text = True
                if should_interrupt:
                    os.killpg(demo.pid, signal.SIGINT)
    violations = [
        f"the demo did not remove {path}" for path in setup.directory.iterdir()
    ]
    for comm_file in Path("/proc").glob("[0-9]*/comm"):
        if comm_file.read_text() == "swactor-node\n":
            violations.append("the demo left a node running")
    if demo.returncode != expected_code:
        violations.append(
            f"the demo exited with {demo.returncode}, expected {expected_code}"
        )
    if not has_seen_text:
        violations.append(f"the demo did not print '{expected_text}'")
    return violations
