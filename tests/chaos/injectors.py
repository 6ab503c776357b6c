"""Faults within one process: a stopped thread and a blocked log pipe."""

import contextlib
import ctypes
import os
import signal
import subprocess
from pathlib import Path

from .waiting import ChaosError

PTRACE_DETACH = 17
PTRACE_SEIZE = 0x4206
PTRACE_INTERRUPT = 0x4207
WAIT_FOR_ALL_THREADS = 0x40000000

# The threads that a node depends on. The name of CAF's I/O thread differs between CAF
# versions.
NODE_THREADS = (
    ("swactor.coord",),
    ("swactor.link",),
    ("swactor.host",),
    ("swactor.registr",),
    ("swactor.cluster",),
    ("swactor.handsh",),
    ("caf.multiplexer", "caf.io.mpx"),
)


class StoppedThread:
    """Stops one thread with ptrace. The creating thread must call `resume`."""

    def __init__(self, pid: int, names: tuple[str, ...]) -> None:
        tasks = Path(f"/proc/{pid}/task").iterdir()
        matches = [task for task in tasks if self._read_name(task) in names]
        if not matches:
            raise ChaosError(f"process {pid} has no thread named {names}")
        # CAF 0.17 gives its workers the name of its I/O thread, which starts last.
        self._thread_id = max(int(task.name) for task in matches)
        if not (
            self._call_ptrace(PTRACE_SEIZE) and self._call_ptrace(PTRACE_INTERRUPT)
        ):
            raise ChaosError(f"ptrace failed: {os.strerror(ctypes.get_errno())}")
        os.waitpid(self._thread_id, WAIT_FOR_ALL_THREADS)

    def resume(self) -> None:
        # A traced thread that was killed remains until its tracer waits for it.
        if not self._call_ptrace(PTRACE_DETACH):
            os.waitpid(self._thread_id, WAIT_FOR_ALL_THREADS)

    @staticmethod
    def _read_name(task: Path) -> str:
        with contextlib.suppress(OSError):
            return (task / "comm").read_text().strip()
        return ""

    def _call_ptrace(self, request: int) -> bool:
        ptrace = ctypes.CDLL(None, use_errno=True).ptrace
        return bool(ptrace(request, self._thread_id, None, None) == 0)


class LogPipe:
    """A pipe for a node's output, and a process that copies it to a file."""

    def __init__(self, path: Path) -> None:
        read_end, self.write_end = os.pipe()
        with path.open("a") as file:
            self._reader = subprocess.Popen(["cat"], stdin=read_end, stdout=file)
        os.close(read_end)

    def block(self) -> None:
        """Stops the reader and fills the pipe, so that the next write blocks."""
        self._reader.send_signal(signal.SIGSTOP)
        os.waitpid(self._reader.pid, os.WUNTRACED)
        path = f"/proc/self/fd/{self.write_end}"
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        for chunk_size in (4096, 1):
            with contextlib.suppress(BlockingIOError):
                while True:
                    os.write(descriptor, b"\n" * chunk_size)
        os.close(descriptor)

    def unblock(self) -> None:
        self._reader.send_signal(signal.SIGCONT)

    def close(self) -> None:
        """Returns once all output is in the file. The node must have exited."""
        self.unblock()
        os.close(self.write_end)
        self._reader.wait()
