"""Parses the file that `journal` children share. Times are CLOCK_MONOTONIC seconds."""

from dataclasses import dataclass
from pathlib import Path


@dataclass
class Instance:
    """One instance of a child, from its start line to its last line."""

    child: str
    node: str
    token: int
    start_time: float
    last_time: float
    has_stopped: bool = False
    max_line_interval: float = 0

    def __str__(self) -> str:
        return f"{self.child} on {self.node} (token {self.token})"


class Journal:
    def __init__(self) -> None:
        self.instances: dict[str, list[Instance]] = {}
        self._offset = 0

    def read(self, path: Path) -> None:
        """Parses the complete lines that were appended since the last call."""
        if path.exists():
            with path.open("rb") as file:
                file.seek(self._offset)
                text = file.read()
            complete_lines = text[: text.rfind(b"\n") + 1]
            self._offset += len(complete_lines)
            for line in complete_lines.decode().splitlines():
                self.add_line(line)

    def add_line(self, line: str) -> None:
        nanoseconds, event, child, node, token = line.split()
        now = int(nanoseconds) / 1e9
        instances = self.instances.setdefault(child, [])
        if event == "start":
            instances.append(Instance(child, node, int(token), now, now))
            instances.sort(key=lambda instance: instance.start_time)
            return
        for instance in reversed(instances):
            if (instance.node, instance.token) == (node, int(token)):
                instance.max_line_interval = max(
                    instance.max_line_interval, now - instance.last_time
                )
                instance.last_time = now
                instance.has_stopped = event == "stop"
                return
        raise ValueError(f"a journal line has no preceding start line: {line}")

    def get_owners(self, timestamp: float) -> list[Instance]:
        """Returns each child's most recently started instance at `timestamp`."""
        started = (
            [other for other in instances if other.start_time < timestamp]
            for instances in self.instances.values()
        )
        return [instances[-1] for instances in started if instances]

    def get_successor(self, instance: Instance) -> Instance | None:
        later = (
            other
            for other in self.instances[instance.child]
            if other.start_time > instance.start_time
        )
        return next(later, None)
