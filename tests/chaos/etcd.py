"""A real etcd cluster with default timers, with one namespace for each member."""

import http.client
import json
from contextlib import closing
from pathlib import Path
from typing import Any

from tests.support.processes import ProcessTable

from .network import Network
from .waiting import ChaosError, wait_until

MEMBERS = ["e1", "e2", "e3"]
CLIENT_PORT = 2379
PEER_PORT = 2380


class Etcd:
    def __init__(self, network: Network, directory: Path, members: list[str]) -> None:
        self.network = network
        self.directory = directory
        self.members = members
        self.processes = ProcessTable()

    def get_url(self, member: str, port: int = CLIENT_PORT) -> str:
        return f"http://{self.network.hosts[member]}:{port}"

    def launch(self) -> None:
        for member in self.members:
            self.start(member)
        wait_until(self.find_problem, 60)

    def start(self, member: str) -> None:
        peers = ",".join(
            f"{peer}={self.get_url(peer, PEER_PORT)}" for peer in self.members
        )
        command = [
            *self.network.get_exec_prefix(member),
            "etcd",
            f"--name={member}",
            f"--data-dir={self.directory / member}",
            f"--listen-client-urls={self.get_url(member)}",
            f"--advertise-client-urls={self.get_url(member)}",
            f"--listen-peer-urls={self.get_url(member, PEER_PORT)}",
            f"--initial-advertise-peer-urls={self.get_url(member, PEER_PORT)}",
            f"--initial-cluster={peers}",
            # docs/etcd.md requires this option, which is the default only since 3.5.
            "--pre-vote",
        ]
        with (self.directory / f"{member}.log").open("a") as log:
            self.processes.start(member, *command, stdout=log, stderr=log)

    def get_leader(self) -> str:
        for member in self.members:
            status = self._post(member, "maintenance/status", {})
            if status.get("leader") == status["header"]["member_id"]:
                return member
        raise ChaosError("etcd has no leader")

    def find_problem(self) -> str:
        """Returns the error of a member that cannot serve a read, if there is one."""
        try:
            for member in self.members:
                self._post(member, "kv/range", {"key": "Lw=="})
        except ChaosError as error:
            return str(error)
        return ""

    def _post(self, member: str, path: str, body: object) -> Any:
        host = self.network.hosts[member]
        try:
            with closing(
                http.client.HTTPConnection(host, CLIENT_PORT, 5)
            ) as connection:
                connection.request("POST", f"/v3/{path}", json.dumps(body))
                response = json.load(connection.getresponse())
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise ChaosError(f"{member} does not respond: {error}") from error
        if "header" not in response:
            raise ChaosError(f"{member} returned an error: {response}")
        return response
