"""Runs a test in its own network, mount and PID namespaces.

The sandbox has no external link. When its PID 1 exits, for any reason, the kernel
kills all nodes and removes their namespaces and rules.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

SKIP_EXIT_CODE = 77
PACKAGE_BY_TOOL = {"ip": "iproute2", "nft": "nftables", "unshare": "util-linux"}

# Uses the kernel features that the tests need.
PROBE_SCRIPT = """ip netns add probe && ip link add switch type bridge &&
ip link add near type veth peer name far && nft add table bridge probe"""


def make_sandbox_command(*inner: str) -> list[str]:
    """Returns a command that runs `inner` in a new sandbox."""
    return [
        *("setpriv", "--pdeathsig", "KILL", "unshare"),
        *([] if os.geteuid() == 0 else ["--map-root-user"]),
        *("--net", "--pid", "--mount-proc", "--kill-child"),
        # `ip netns` keeps its names in /run.
        *("sh", "-c", 'mount -t tmpfs chaos /run && exec "$@"', "sh", *inner),
    ]


def find_missing_prerequisite() -> str:
    """Returns why this machine cannot create a sandbox, or an empty string."""
    for tool, package in PACKAGE_BY_TOOL.items():
        if shutil.which(tool) is None:
            return f"{tool} is missing; install {package}"
    probe = subprocess.run(
        make_sandbox_command("sh", "-c", PROBE_SCRIPT),
        capture_output=True,
        text=True,
        check=False,
    )
    if probe.returncode != 0:
        return f"cannot create network namespaces: {probe.stderr.strip()}"
    return ""


def run(arguments: list[str], timeout: float) -> int:
    """Runs this package in a sandbox. Files are kept only if the test fails."""
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    if reason := find_missing_prerequisite():
        print(f"skipped: {reason}")
        return SKIP_EXIT_CODE
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    directory = Path(tempfile.mkdtemp(prefix="swactor-chaos-"))
    inner = [sys.executable, "-uBm", __package__, *arguments, f"--inside={directory}"]
    # A separate process group keeps Ctrl-C from the nodes, which would drain.
    process = subprocess.Popen(make_sandbox_command(*inner), process_group=0)
    try:
        exit_code = process.wait(timeout)
    except subprocess.TimeoutExpired:
        print(f"FAILED: not finished after {timeout:g} s")
        exit_code = 1
    except KeyboardInterrupt:
        exit_code = 130
    if process.poll() is None:
        terminate_sandbox(process)
    if exit_code == 1:
        print(f"configs, logs and journals are kept in {directory}")
    else:
        shutil.rmtree(directory)
    return exit_code


def terminate_sandbox(process: "subprocess.Popen[bytes]") -> None:
    """Terminates PID 1 of the sandbox. `unshare` exits once all nodes have."""
    try:
        init_pid = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
        os.kill(int(init_pid), signal.SIGTERM)
        process.wait(5)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        process.kill()
        process.wait()
