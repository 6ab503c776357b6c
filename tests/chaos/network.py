"""One network namespace for each node, joined by a bridge in the sandbox."""

import ctypes
import json
import subprocess
import threading
from collections.abc import Iterable

from .waiting import ChaosError

# libnftables has global state.
LIBRARY_LOCK = threading.Lock()


def run_process(*command: str, script: str = "", timeout: int = 60) -> str:
    result = subprocess.run(
        command,
        input=script,
        capture_output=True,
        text=True,
        check=False,
        timeout=timeout,
    )
    if result.returncode != 0:
        raise ChaosError(f"{' '.join(command)} failed: {result.stderr.strip()}")
    return result.stdout


class Nftables:
    """Calls libnftables, because the start-up time of `nft` would skew fault times."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL("libnftables.so.1")
        self._library.nft_ctx_new.restype = ctypes.c_void_p
        with LIBRARY_LOCK:
            self._context = ctypes.c_void_p(self._library.nft_ctx_new(0))

    def apply(self, script: str) -> None:
        with LIBRARY_LOCK:
            status = self._library.nft_run_cmd_from_buffer(
                self._context, script.encode()
            )
        if status != 0:
            raise ChaosError(f"nftables rejected the script: {script}")


class Network:
    """The test reaches the nodes from the bridge, which partitions do not affect."""

    def __init__(self, index: int, nodes: list[str]) -> None:
        self.bridge = f"net{index}"
        self.hosts = {node: f"10.{index}.0.{i + 1}" for i, node in enumerate(nodes)}
        self.nftables = Nftables()
        script = [
            f"link add {self.bridge} up type bridge",
            f"address add 10.{index}.0.254/24 dev {self.bridge}",
        ]
        for namespace in map(self.get_namespace, nodes):
            script += [
                f"netns add {namespace}",
                f"link add {namespace} type veth peer name eth0 netns {namespace}",
                f"link set {namespace} up master {self.bridge}",
            ]
        run_process("ip", "-batch", "-", script="\n".join(script))
        for node, host in self.hosts.items():
            namespace_script = (
                f"address add {host}/24 dev eth0\nlink set eth0 up\nlink set lo up"
            )
            run_process(
                "ip",
                "-netns",
                self.get_namespace(node),
                "-batch",
                "-",
                script=namespace_script,
            )
        self.nftables.apply(f"""table bridge {self.bridge} {{
            set blocked {{ type ipv4_addr . ipv4_addr; }}
            chain forward {{
                type filter hook forward priority 0;
                ip saddr . ip daddr @blocked drop;
            }}
        }}""")

    def get_namespace(self, node: str) -> str:
        """Returns the name of a node's namespace, and of its port on the bridge."""
        return f"{self.bridge}-{node}"

    def get_exec_prefix(self, node: str) -> list[str]:
        return ["ip", "netns", "exec", self.get_namespace(node)]

    def drop_packets(self, paths: Iterable[tuple[str, str]]) -> None:
        """Silently drops the packets of each (source, destination) pair."""
        pairs = ", ".join(
            f"{self.hosts[source]} . {self.hosts[destination]}"
            for source, destination in paths
        )
        self.nftables.apply(f"add element bridge {self.bridge} blocked {{ {pairs} }}")

    def heal(self) -> None:
        self.nftables.apply(f"flush set bridge {self.bridge} blocked")

    def limit_rate(self, node: str, rate: str | None) -> None:
        """Limits the link to a node, with a queue of 50 ms, or removes the limit."""
        device = ["dev", self.get_namespace(node), "root"]
        if rate is None:
            run_process("tc", "qdisc", "delete", *device)
        else:
            limits = ["rate", rate, "burst", "256kb", "latency", "50ms"]
            run_process("tc", "qdisc", "add", *device, "tbf", *limits)

    def get_sent_bytes(self) -> dict[str, int]:
        """Returns how many bytes each node has sent, with all headers."""
        ports = json.loads(run_process("ip", "-json", "-stats", "link"))
        counts = {port["ifname"]: port["stats64"]["rx"]["bytes"] for port in ports}
        return {node: counts[self.get_namespace(node)] for node in self.hosts}
