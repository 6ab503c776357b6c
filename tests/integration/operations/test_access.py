"""Access control and connection limits of a node without TLS."""

import resource
import socket
import subprocess

from .fixture import (
    HOST,
    TIMEOUT_SECONDS,
    NodeFixture,
    make_child_table,
    make_tree_table,
    run_process,
)


class Access(NodeFixture):
    def test_a_user_outside_the_user_namespace_is_refused(self):
        # With no uid map, the kernel reports the node and all peers as one uid.
        if run_process("unshare", "--user", "true").returncode != 0:
            self.skipTest("this machine cannot create a user namespace")
        self.write_config("a")
        self.launch("a", launcher=("unshare", "--user"))
        self.wait_until_logged("a", "listening on")
        self.assertIn(
            "outside this user namespace", self.run_ctl("status", expected_code=3)
        )

    def test_clients_leave_descriptors_for_files_and_other_nodes(self):
        descriptor_limit = 48  # Allows 8 clients.
        self.write_config(
            "a", make_tree_table("app", make_child_table("db")), voters="a"
        )
        self.launch("a")
        self.wait_until_running("db")
        pid = self.nodes["a"].pid
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (descriptor_limit,) * 2)
        for _ in range(2 * descriptor_limit):
            address = (HOST, self.get_port("a"))
            self.enterContext(socket.create_connection(address, TIMEOUT_SECONDS))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        for _ in range(descriptor_limit):
            client = self.spawn(*self.make_ctl_command("status", "--watch"), **pipes)
            if not client.stdout.readline():
                break
        self.assertEqual(client.wait(TIMEOUT_SECONDS), 3)
        self.assertIn("RLIMIT_NOFILE is 48, which allows 8", client.stderr.read())
        self.write_config("b", voters="a")
        self.launch("b")
        self.wait_until(
            lambda: self.query("call", "db", "hi", via="b")["reply"] == "hi"
        )
        self.assertNotIn("Too many open files", self.read_log("a"))
