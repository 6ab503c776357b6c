"""A node program as PID 1, with an unread log, and with a blocked thread."""

import contextlib
import os
import signal
from pathlib import Path

from tests.chaos.injectors import StoppedThread

from .fixture import (
    PROGRAMS,
    TIMEOUT_SECONDS,
    NodeFixture,
    make_child_table,
    make_tree_table,
    run_process,
)

NEW_PID_NAMESPACE = ("unshare", "--map-root-user", "--pid", "--kill-child")


def get_only_child(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


class Process(NodeFixture):
    def start_node(self, *launcher, **options):
        config = self.write_config(
            "a", make_tree_table("app", make_child_table("db")), voters="a"
        )
        command = [*launcher, PROGRAMS / "swactor-node", "-c", config]
        process = self.spawn(*command, **options)
        self.wait_until_running("db")
        return process

    def start_as_pid_1(self):
        if run_process(*NEW_PID_NAMESPACE, "true").returncode != 0:
            self.skipTest("this machine cannot create a PID namespace")
        return self.start_node(*NEW_PID_NAMESPACE)

    def test_the_kernel_kills_a_frozen_node_that_started_as_pid_1(self):
        namespace = self.start_as_pid_1()
        os.kill(get_only_child(get_only_child(namespace.pid)), signal.SIGSTOP)
        self.assertEqual(namespace.wait(TIMEOUT_SECONDS), 128 + signal.SIGKILL)

    def test_pid_1_forwards_sigterm_and_the_exit_code(self):
        namespace = self.start_as_pid_1()
        os.kill(get_only_child(namespace.pid), signal.SIGTERM)
        self.assertEqual(namespace.wait(TIMEOUT_SECONDS), 0)

    def test_a_node_runs_and_stops_while_its_standard_error_is_full(self):
        read_end, write_end = os.pipe2(os.O_NONBLOCK)
        self.addCleanup(os.close, read_end)
        self.addCleanup(os.close, write_end)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(write_end, b".")
        os.set_blocking(write_end, True)
        node = self.start_node(stderr=write_end)
        node.terminate()
        self.assertEqual(node.wait(TIMEOUT_SECONDS), 0)

    def test_a_blocked_thread_is_logged_and_does_not_prevent_exit_on_sigterm(self):
        self.write_config(
            "a",
            make_tree_table("app", make_child_table("db")),
            'drain_deadline = "1s"',
            voters="a",
        )
        self.launch("a")
        self.wait_until_running("db")
        thread = StoppedThread(self.nodes["a"].pid, ("swactor.handsh",))
        try:
            self.wait_until_logged("a", "handshake thread has handled no message")
            self.nodes["a"].terminate()
            self.wait_until_logged("a", "has not stopped 10s after its drain_deadline")
            # The main thread remains as a zombie until the traced one is released.
            status = Path(f"/proc/{self.nodes['a'].pid}/status")
            self.wait_until(lambda: "(zombie)" in status.read_text())
        finally:
            thread.resume()
        self.assertEqual(self.nodes["a"].wait(TIMEOUT_SECONDS), 1)
