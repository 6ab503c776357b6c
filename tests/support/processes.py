"""Starts, signals and reaps named processes."""

import subprocess
from pathlib import Path
from typing import Any


class ProcessTable(dict[str, subprocess.Popen[bytes]]):
    def start(self, name: str, *command: str | Path, **options: Any) -> None:
        """Starts a process, after killing any previous one called `name`."""
        self.kill(name)
        self[name] = subprocess.Popen(command, **options)

    def terminate(self, name: str, timeout: float) -> int:
        self[name].terminate()
        return self[name].wait(timeout)

    def kill(self, name: str) -> None:
        if process := self.pop(name, None):
            process.kill()
            process.wait()

    def kill_all(self) -> None:
        for name in list(self):
            self.kill(name)
