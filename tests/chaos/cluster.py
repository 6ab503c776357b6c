"""Runs node processes in their namespaces, and queries them with `swactorctl`."""

import contextlib
import json
import os
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.processes import ProcessTable

from .etcd import MEMBERS, Etcd
from .injectors import LogPipe
from .journal import Journal
from .network import Network, run_process
from .waiting import ChaosError, wait_until

PORT = 4201


@dataclass(frozen=True)
class Setup:
    program_directory: Path
    directory: Path
    lease: float
    uses_etcd: bool


def format_child_table(name: str, child_type: str, *lines: str) -> str:
    header = ["[[supervisor.child]]", f'name = "{name}"', f'type = "{child_type}"']
    return "\n".join([*header, *lines, ""])


def format_journal_table(name: str, interval: str, *lines: str) -> str:
    args = f'args = {{ path = "journal", every = "{interval}" }}'
    return format_child_table(name, "journal", args, *lines)


class Cluster:
    """Nodes n1, n2 and so on. The configs of the first three declare the tree `app`.

    Those three are the voters, unless the cluster uses etcd.
    """

    def __init__(
        self, setup: Setup, index: int, node_count: int, program: str = "swactor-node"
    ) -> None:
        self.setup = setup
        self.program = setup.program_directory / program
        self.directory = setup.directory / f"cluster-{index}"
        self.nodes = [f"n{i + 1}" for i in range(node_count)]
        self.voters = self.nodes[:3]
        self.members = MEMBERS if setup.uses_etcd else []
        self.network = Network(index, self.nodes + self.members)
        self.etcd = Etcd(self.network, self.directory, self.members)
        self.processes = ProcessTable()
        self.log_pipes: dict[str, LogPipe] = {}
        self.child_count = 0
        self._journal = Journal()
        self.directory.mkdir()

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *_: object) -> None:
        self.processes.kill_all()
        for pipe in self.log_pipes.values():
            pipe.close()
        self.etcd.processes.kill_all()

    def get_address(self, node: str) -> str:
        return f"{self.network.hosts[node]}:{PORT}"

    def launch(self, children: list[str], node_children: Sequence[str] = ()) -> None:
        """Starts the voters last, so that all nodes are available for placement."""
        self.child_count = len(children) + len(node_children) * len(self.nodes)
        node_tree = '[[supervisor]]\nname = "own"\nscope = "node"\n'
        node_tree = node_tree + "".join(node_children) if node_children else ""
        tree = '[[supervisor]]\nname = "app"\n' + "".join(children)
        coordination = f"voters = {json.dumps([*map(self.get_address, self.voters)])}"
        if self.members:
            coordination = (
                f"etcd = {json.dumps([*map(self.etcd.get_url, self.members)])}"
            )
            self.etcd.launch()
        for node in reversed(self.nodes):
            (self.directory / f"{node}.toml").write_text(f"""
                [node]
                name = "{node}"
                listen = "{self.get_address(node)}"
                labels = {{ host = "{node}" }}
                [cluster]
                name = "chaos"
                {coordination}
                lease = "{round(self.setup.lease * 1000)}ms"
                insecure = true
                {node_tree}
                {tree if node in self.voters else ""}""")
            self.start(node)

    def start(self, node: str) -> None:
        if node not in self.log_pipes:
            self.log_pipes[node] = LogPipe(self.get_log_path(node))
        log = self.log_pipes[node].write_end
        prefix = self.network.get_exec_prefix(node)
        command = [f"{self.program}", "--config", f"{self.directory}/{node}.toml"]
        self.processes.start(node, *prefix, *command, stdout=log, stderr=log)

    def restart_if_fenced(self, node: str) -> None:
        """Restarts a node that exited because it could not stop a child in time."""
        if self.processes[node].poll() in (os.EX_SOFTWARE, -signal.SIGKILL):
            self.start(node)

    def get_log_path(self, node: str) -> Path:
        return self.directory / f"{node}.log"

    def read_journal(self) -> Journal:
        self._journal.read(self.directory / "journal")
        return self._journal

    def run_ctl(self, node: str, *arguments: str, timeout: int = 20) -> Any:
        program = f"{self.setup.program_directory}/swactorctl"
        options = [
            "--json",
            f"--timeout={timeout}s",
            f"--connect={self.get_address(node)}",
        ]
        return json.loads(
            run_process(program, *options, *arguments, timeout=timeout + 40)
        )

    def execute_command(self, *arguments: str) -> None:
        """Runs a command, and retries it once if its outcome is unknown."""
        try:
            self.run_ctl(self.get_leader(), *arguments)
        except ChaosError as error:
            if "may or may not have taken effect" not in str(error):
                raise
            print(f"{self.directory.name}: {error}")
            # An error means that the first attempt took effect, which
            # `wait_until_healthy` verifies.
            with contextlib.suppress(ChaosError):
                self.run_ctl(self.get_leader(), *arguments)

    def get_leader(self) -> str:
        status = self.run_ctl(self.voters[0], "status")
        if status["leader"] is None:
            raise ChaosError(f"there is no leader: {status['problem']}")
        return str(status["leader"])

    def check_processes(self, may_exit: Sequence[str] = ()) -> None:
        for node, process in self.processes.items():
            if node not in may_exit and (exit_code := process.poll()) is not None:
                raise ChaosError(
                    f"{node} exited with {exit_code}; see {self.get_log_path(node)}"
                )

    def wait_until_healthy(self, timeout: float, poll_interval: float = 0.3) -> None:
        """Waits until the mesh is full, all nodes are up and all children run."""
        wait_until(self._find_problem, timeout, poll_interval)

    def _find_problem(self) -> str:
        self.check_processes()
        if problem := self.etcd.find_problem():
            return problem
        for node in self.nodes:
            if missing := set(self.nodes) - {node} - self._get_connected_peers(node):
                return f"{node} has no connection to {min(missing)}"
        try:
            status = self.run_ctl(self.voters[0], "status")
        except ChaosError as error:
            return str(error)
        if status["leader"] is None or status["problem"]:
            return f"there is no leader: {status['problem']}"
        up_nodes = {node["name"] for node in status["nodes"] if node["state"] == "up"}
        if down_nodes := set(self.nodes) - up_nodes:
            return f"{min(down_nodes)} is not up"
        running_count = sum(child["state"] == "running" for child in status["children"])
        if running_count != self.child_count:
            return f"{running_count} of {self.child_count} children are running"
        return ""

    def _get_connected_peers(self, node: str) -> set[str]:
        """Returns the peers of `node` whose connections have no retransmissions."""
        try:
            table = Path(f"/proc/{self.processes[node].pid}/net/tcp").read_text()
        except FileNotFoundError:
            # The process is exiting; `check_processes` reports that afterwards.
            return set()
        rows = [line.split() for line in table.splitlines()[1:]]
        # /proc prints the last address byte first, which is the node's number.
        return {
            f"n{int(row[2][:2], 16)}"
            for row in rows
            if row[3] == "01" and int(row[6], 16) == 0
        }
